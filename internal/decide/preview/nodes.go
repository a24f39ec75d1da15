// Package preview says what policies would do to a whole fleet. The planner's Plan call and
// `muster plan --snapshot` share it, which is why the two agree.
package preview

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// Nodes plans every node. They must come in order of name. If maxUnavailable does not allow a taint on every failing
// node, the first by name get it, whereas a running planner taints those that it sees fail first.
func Nodes(ctx context.Context, fleet iter.Seq[node.Facts], rules *node.Rules, now time.Time) (*pb.NodePlan, error) {
	plan := &nodePlan{changes: map[changeKey]*pb.NodeChange{}, problems: map[problemKey]*pb.NodeProblem{}}
	selected, used := map[*node.Rule]int{}, map[*node.Rule]int{}

	// maxUnavailable may be a percentage of the selected nodes, so the nodes that depend on it are decided after all are
	// counted.
	var waiting []node.Facts
	for facts := range fleet {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		facts.SkipWaits = true
		decision := node.Decide(facts, rules, now)
		for _, verdict := range decision.Verdicts {
			if verdict.Selected {
				selected[verdict.Rule]++
			}
			if verdict.Gate.Disrupted && !verdict.Gate.RemovesTaint {
				used[verdict.Rule]++
			}
		}
		if slices.ContainsFunc(decision.Verdicts, node.Verdict.NeedsSlot) {
			waiting = append(waiting, facts)
		} else {
			plan.add(facts.Node.GetName(), decision)
		}
	}
	for _, facts := range waiting {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		decision := node.Admit(facts, rules, now, func(rule *node.Rule) bool { return used[rule] < rule.MaxUnavailable(selected[rule]) })
		for _, verdict := range decision.Verdicts {
			if verdict.NeedsSlot() {
				used[verdict.Rule]++
			}
		}
		plan.add(facts.Node.GetName(), decision)
	}
	for _, rule := range rules.All() {
		if rule.Err != nil {
			plan.problem(rule.ID, node.ReasonInvalidRule, "").Message = rule.Err.Error()
		}
	}
	return plan.sorted(), nil
}

// nodePlan collects a plan, and groups the nodes that have the same change or the same problem.
type nodePlan struct {
	total, changing int32
	unknown         []string
	changes         map[changeKey]*pb.NodeChange
	problems        map[problemKey]*pb.NodeProblem
}

type changeKey struct {
	field               pb.Field
	rule, key, from, to string
	adds, removes       bool
}

type problemKey struct{ rule, reason string }

func (p *nodePlan) add(name string, decision *node.Decision) {
	if p.total++; len(decision.Changes) > 0 {
		p.changing++
	}
	for _, change := range decision.Changes {
		key := changeKey{change.GetField(), change.GetRule(), change.GetKey(), change.GetFrom(), change.GetTo(), change.From == nil, change.To == nil}
		group := p.changes[key]
		if group == nil {
			group = &pb.NodeChange{Change: change}
			p.changes[key] = group
		}
		if group.Nodes = append(group.Nodes, name); name < group.GetNodes()[0] {
			group.Change = change
			swapEnds(group.GetNodes())
		}
	}
	undecided := false
	for _, verdict := range decision.Verdicts {
		undecided = undecided || verdict.State == node.Unknown || decision.Unknown != "" && verdict.Rule.ReadsHardware() && verdict.Rule.Err == nil
		if verdict.State < node.Held {
			continue
		}
		problem := p.problem(verdict.Rule.ID, verdict.Reason, verdict.Message)
		if problem.Nodes = append(problem.Nodes, name); name < problem.GetNodes()[0] {
			problem.Message = verdict.Message
			swapEnds(problem.GetNodes())
		}
	}
	if undecided {
		p.unknown = append(p.unknown, name)
	}
}

// swapEnds moves the name that was just appended to the front. A group's reason or message is that of its first node by
// name, so that node is kept at the front for comparison.
func swapEnds(names []string) { names[0], names[len(names)-1] = names[len(names)-1], names[0] }

func (p *nodePlan) problem(rule, reason, message string) *pb.NodeProblem {
	key := problemKey{rule, reason}
	if p.problems[key] == nil {
		p.problems[key] = &pb.NodeProblem{Rule: rule, Reason: reason, Message: message}
	}
	return p.problems[key]
}

func (p *nodePlan) sorted() *pb.NodePlan {
	plan := &pb.NodePlan{
		Total: p.total, Changing: p.changing, Unknown: p.unknown,
		Changes: slices.Collect(maps.Values(p.changes)), Problems: slices.Collect(maps.Values(p.problems)),
	}
	slices.Sort(plan.GetUnknown())
	for _, group := range plan.GetChanges() {
		slices.Sort(group.GetNodes())
	}
	for _, problem := range plan.GetProblems() {
		slices.Sort(problem.GetNodes())
	}
	slices.SortFunc(plan.GetChanges(), func(x, y *pb.NodeChange) int {
		a, b := x.GetChange(), y.GetChange()
		return cmp.Or(cmp.Compare(a.GetRule(), b.GetRule()), cmp.Compare(a.GetField(), b.GetField()), cmp.Compare(a.GetKey(), b.GetKey()),
			cmp.Compare(a.GetTo(), b.GetTo()), cmp.Compare(a.GetFrom(), b.GetFrom()), cmp.Compare(x.GetNodes()[0], y.GetNodes()[0]))
	})
	slices.SortFunc(plan.GetProblems(), func(a, b *pb.NodeProblem) int {
		return cmp.Or(cmp.Compare(a.GetRule(), b.GetRule()), cmp.Compare(a.GetReason(), b.GetReason()))
	})
	return plan
}
