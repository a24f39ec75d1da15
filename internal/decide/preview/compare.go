package preview

import (
	"context"
	"iter"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// baseline is what would happen to one node if the unsaved policies were not applied.
type baseline struct {
	// changes would be made, and held are those that maxRemovals or maxUnavailable would stop.
	changes, held []*pb.Change
	// unknown has the IDs of the rules that cannot decide, and problems the rules that fail or are held.
	unknown  []string
	problems []problemKey
}

// compareNodes plans the fleet under the saved rules and again under the given ones, and returns only what the second
// plan adds to the first:
//
//	without the edit     with it            in the result
//	no such change       held, or made      yes
//	held                 made               yes, as when a limit is raised
//	held                 held               no
//	made                 held, or made      no
func compareNodes(ctx context.Context, nodes iter.Seq[node.Facts], rules *node.Rules, budgets Budgets, now time.Time) (*pb.NodePlan, error) {
	// Both plans must see the same facts, or a node that failed between them would be blamed on the edit.
	fleet, saved := slices.Collect(nodes), Baseline().Over(budgets.Saved, now)
	edited := func(rule *node.Rule) bool { return !rule.SameVersion(saved.Get(rule.ID)) }
	if len(rules.All()) == len(saved.All()) && !slices.ContainsFunc(rules.All(), edited) {
		return &pb.NodePlan{Total: int32(len(fleet))}, nil
	}

	baselines, limits := make(map[string]baseline, len(fleet)), newLimits(budgets)
	err := limits.decideAll(ctx, slices.Values(fleet), saved, now, func(facts node.Facts, o outcome) error {
		baselines[facts.Node.GetName()] = newBaseline(o, limits.heldTaints(facts, o, now))
		return nil
	})
	if err != nil {
		return nil, err
	}

	plan, limits := newNodePlan(), newLimits(budgets)
	err = limits.decideAll(ctx, slices.Values(fleet), rules, now, func(facts node.Facts, o outcome) error {
		plan.addDifference(o, limits.heldTaints(facts, o, now), baselines[facts.Node.GetName()], edited)
		return plan.checkSize()
	})
	if err != nil {
		return nil, err
	}
	for id := range limits.held {
		if problem := plan.problems[problemKey{id, node.ReasonMaxRemovals}]; problem != nil {
			problem.Message = limits.holdMessage(limits.counts[id])
		}
	}
	return plan.sorted(), nil
}

func newBaseline(o outcome, heldTaints []*pb.Change) baseline {
	b := baseline{changes: o.Changes, held: slices.Concat(o.HeldRemovals, heldTaints)}
	for _, verdict := range o.Verdicts {
		if verdict.Rule.DryRun {
			continue
		}
		if o.isUnknown(verdict) {
			b.unknown = append(b.unknown, verdict.Rule.ID)
		}
		if verdict.State >= node.Held {
			b.problems = append(b.problems, problemKey{verdict.Rule.ID, verdict.Reason})
		}
	}
	return b
}

// addDifference adds the part of a node's outcome that its baseline does not have.
func (p *nodePlan) addDifference(o outcome, heldTaints []*pb.Change, before baseline, edited func(*node.Rule) bool) {
	o.anyway = before.changes
	alreadyDue := slices.Concat(before.changes, before.held)
	held, heldTaints := without(o.HeldRemovals, alreadyDue), without(heldTaints, alreadyDue)
	p.addChanges(o, without(o.Changes, before.changes), held)

	unknown := false
	for _, verdict := range o.Verdicts {
		rule := verdict.Rule
		if rule.DryRun {
			continue
		}
		// An edit reaches an unknown node when its probe reports, and nothing says what it will do there.
		if !unknown && o.isUnknown(verdict) && (edited(rule) || !slices.Contains(before.unknown, rule.ID)) {
			unknown = true
			p.addUnknown(o, verdict)
		}
		isNew := !slices.Contains(before.problems, problemKey{rule.ID, verdict.Reason})
		switch {
		case verdict.State < node.Held:
		case verdict.Reason == node.ReasonMaxUnavailable:
			if i := slices.IndexFunc(heldTaints, func(c *pb.Change) bool { return c.GetRule() == rule.ID }); i >= 0 {
				p.addProblem(o, verdict).NewTaints += oneIf(o.isNewTaint(heldTaints[i]))
			}
		case verdict.Reason == node.ReasonMaxRemovals:
			if len(held) > 0 && (isNew || edited(rule)) {
				p.addProblem(o, verdict)
			}
		case isNew:
			p.addProblem(o, verdict)
		}
	}
}

// without returns the changes of one node that are not among some others. It ignores which rule asks for a change, so
// that renaming a rule does not make its pending changes new.
func without(changes, others []*pb.Change) []*pb.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(a *pb.Change) bool {
		return slices.ContainsFunc(others, func(b *pb.Change) bool {
			return a.GetField() == b.GetField() && a.GetKey() == b.GetKey() && ptr.Equal(a.To, b.To)
		})
	})
}
