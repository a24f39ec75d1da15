package preview

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// Budgets is what the planner has already counted against the limits of the saved rules.
type Budgets struct {
	Saved *node.Rules
	Uses  []*pb.BudgetUse
}

// ruleCounts are the totals that one rule's limits depend on.
type ruleCounts struct {
	rule                           *node.Rule
	selected, slots, carrying, due int
}

// fleetCounts is keyed by rule ID.
type fleetCounts map[string]ruleCounts

func (f fleetCounts) add(decision *node.Decision) {
	for _, verdict := range decision.Verdicts {
		counts := f[verdict.Rule.ID]
		step := func(count *int, applies bool) {
			if applies {
				*count++
			}
		}
		step(&counts.selected, verdict.Selected)
		step(&counts.slots, verdict.Gate.Disrupted && !verdict.Gate.RemovesTaint)
		step(&counts.carrying, verdict.Removal.Carries)
		step(&counts.due, verdict.Removal.Due)
		counts.rule = verdict.Rule
		f[verdict.Rule.ID] = counts
	}
}

// limits applies maxRemovals and maxUnavailable to a plan, as the planner's budget would.
type limits struct {
	saved *node.Rules
	// uses, counts and held are keyed by rule ID.
	uses   map[string]*pb.BudgetUse
	counts fleetCounts
	held   sets.Set[string]
	// fleetSize bounds a count, which may include a node both as due and as recent.
	fleetSize int
}

func newLimits(budgets Budgets) *limits {
	l := &limits{saved: budgets.Saved, uses: map[string]*pb.BudgetUse{}, held: sets.New[string]()}
	for _, use := range budgets.Uses {
		l.uses[use.GetRule()] = use
	}
	return l
}

// decideAll decides on every node within the limits, and calls visit with each outcome until it returns an error.
func (l *limits) decideAll(ctx context.Context, fleet iter.Seq[node.Facts], rules *node.Rules, now time.Time, visit func(node.Facts, outcome) error) error {
	report := func(facts node.Facts, decision *node.Decision) error {
		decision.Changes = decision.AllChanges()
		return cmp.Or(visit(facts, outcome{Decision: decision, node: facts.Node, rules: rules}), ctx.Err())
	}
	// The limits may be percentages of the fleet, so the nodes that depend on one are decided after all are counted.
	var limited []node.Facts
	unlimited := fleetCounts{}
	for facts := range fleet {
		if err := ctx.Err(); err != nil {
			return err
		}
		l.fleetSize++
		facts.SkipWaits = true
		decision := node.Decide(facts, rules, now)
		if slices.ContainsFunc(decision.Verdicts, func(v node.Verdict) bool { return v.NeedsSlot() || v.Removal.Due }) {
			limited = append(limited, facts)
			continue
		}
		unlimited.add(decision)
		if err := report(facts, decision); err != nil {
			return err
		}
	}
	if err := l.count(ctx, unlimited, limited, rules, now); err != nil {
		return err
	}
	for _, facts := range limited {
		if err := report(facts, l.admit(facts, rules, now)); err != nil {
			return err
		}
	}
	// The last decision may lack the results of the expressions that ctx stopped.
	return ctx.Err()
}

// heldTaints returns the taints that a node would get if maxUnavailable had room for it.
func (l *limits) heldTaints(facts node.Facts, o outcome, now time.Time) []*pb.Change {
	if !slices.ContainsFunc(o.Verdicts, func(v node.Verdict) bool { return v.Reason == node.ReasonMaxUnavailable }) {
		return nil
	}
	return slices.DeleteFunc(without(l.admitWithSlots(facts, o.rules, now).Changes, o.Changes), func(c *pb.Change) bool { return !addsTaint(c) })
}

// admitWithSlots decides on one node as if every gate had a free slot.
func (l *limits) admitWithSlots(facts node.Facts, rules *node.Rules, now time.Time) *node.Decision {
	return node.Admit(facts, rules, now, node.Limits{HasSlot: func(*node.Rule) bool { return true }, MayRemove: l.mayRemove})
}

// count finds the rules that would be held, and the fleet's totals once they are. A hold keeps labels that later stages
// select on, and so can spare those stages their removals. The holds are therefore found one stage at a time.
func (l *limits) count(ctx context.Context, unlimited fleetCounts, limited []node.Facts, rules *node.Rules, now time.Time) error {
	for {
		l.counts = maps.Clone(unlimited)
		for _, facts := range limited {
			if err := ctx.Err(); err != nil {
				return err
			}
			l.counts.add(l.admitWithSlots(facts, rules, now))
		}
		passing := map[node.Stage][]string{}
		for id, counts := range l.counts {
			if !l.held.Has(id) && l.wouldHold(counts) {
				passing[counts.rule.Stage()] = append(passing[counts.rule.Stage()], id)
			}
		}
		if len(passing) == 0 {
			return nil
		}
		l.held.Insert(passing[slices.Min(slices.Collect(maps.Keys(passing)))]...)
	}
}

func (l *limits) wouldHold(counts ruleCounts) bool {
	rule, use := counts.rule, l.uses[counts.rule.ID]
	return counts.due > 0 && (l.alreadyHeld(rule) || min(counts.due+int(use.GetRecentRemovals()), l.fleetSize) > rule.MaxRemovals.Of(counts.carrying+int(use.GetLostKeys())))
}

// alreadyHeld reports whether the planner has a hold on a rule that the plan does not edit.
func (l *limits) alreadyHeld(rule *node.Rule) bool {
	return l.uses[rule.ID].GetHeld() && (rule.Absent || rule.SameVersion(l.saved.Get(rule.ID)))
}

func (l *limits) holdMessage(counts ruleCounts) string {
	if counts.rule.Absent || l.alreadyHeld(counts.rule) {
		return counts.rule.HoldMessage(counts.due)
	}
	return counts.rule.WouldHoldMessage(counts.due)
}

func (l *limits) mayRemove(rule *node.Rule) node.Permission {
	if l.held.Has(rule.ID) {
		return node.OnHold
	}
	return node.Allowed
}

// admit decides on one node, and gives it a slot if one is left.
func (l *limits) admit(facts node.Facts, rules *node.Rules, now time.Time) *node.Decision {
	hasSlot := func(rule *node.Rule) bool {
		counts := l.counts[rule.ID]
		free := rule.MaxUnavailable.Of(counts.selected) - counts.slots - int(l.uses[rule.ID].GetDeletedNodes())
		return free > 0 || free == 0 && facts.ValidRecord().Rules[rule.ID].Gate.Disrupted()
	}
	decision := node.Admit(facts, rules, now, node.Limits{HasSlot: hasSlot, MayRemove: l.mayRemove})
	for _, verdict := range decision.Verdicts {
		if counts := l.counts[verdict.Rule.ID]; verdict.NeedsSlot() && !verdict.Gate.Disrupted {
			counts.slots++
			l.counts[verdict.Rule.ID] = counts
		}
	}
	return decision
}
