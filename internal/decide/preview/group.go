package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// nodePlan collects a plan, and groups the nodes that have the same change or the same problem.
type nodePlan struct {
	total, changing int32
	unknown         []string
	changes, held   changeGroups
	problems        map[problemKey]*pb.NodeProblem
	// size is about how many bytes the plan takes, whether in memory or encoded.
	size int
}

const (
	maxPlanBytes = 96 << 20
	// groupBytes is what a group takes besides its text, and memberBytes what each of its nodes does besides its name.
	groupBytes  = 500
	memberBytes = 16
)

// ErrTooLarge is the error of a plan that has too many changes.
var ErrTooLarge = fmt.Errorf("the plan's changes pass the limit of %d MiB; plan fewer policies at once", maxPlanBytes>>20)

func (p *nodePlan) checkSize() error {
	if p.size > maxPlanBytes {
		return ErrTooLarge
	}
	return nil
}

func newNodePlan() *nodePlan {
	return &nodePlan{changes: changeGroups{}, held: changeGroups{}, problems: map[problemKey]*pb.NodeProblem{}}
}

type changeGroups map[changeKey]*pb.NodeChange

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
	p.size += p.changes.add(name, decision.Changes) + p.held.add(name, decision.HeldRemovals)
	undecided := false
	for _, verdict := range decision.Verdicts {
		undecided = undecided || verdict.State == node.Unknown || decision.Hardware.Unknown != "" && verdict.Rule.ReadsHardware() && verdict.Rule.Err == nil
		if verdict.State < node.Held {
			continue
		}
		p.size += memberBytes + len(name)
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
		Changes: p.changes.sorted(), Held: p.held.sorted(), Problems: slices.Collect(maps.Values(p.problems)),
	}
	slices.Sort(plan.GetUnknown())
	for _, problem := range plan.GetProblems() {
		slices.Sort(problem.GetNodes())
	}
	slices.SortFunc(plan.GetProblems(), func(a, b *pb.NodeProblem) int {
		return cmp.Or(cmp.Compare(a.GetRule(), b.GetRule()), cmp.Compare(a.GetReason(), b.GetReason()))
	})
	return plan
}

// add returns how much the plan has grown.
func (g changeGroups) add(name string, changes []*pb.Change) (size int) {
	for _, change := range changes {
		key := changeKey{change.GetField(), change.GetRule(), change.GetKey(), change.GetFrom(), change.GetTo(), change.From == nil, change.To == nil}
		group := g[key]
		if group == nil {
			group = &pb.NodeChange{Change: change}
			g[key] = group
			size += groupBytes + proto.Size(change)
		}
		size += memberBytes + len(name)
		if group.Nodes = append(group.Nodes, name); name < group.GetNodes()[0] {
			group.Change = change
			swapEnds(group.GetNodes())
		}
	}
	return size
}

func (g changeGroups) sorted() []*pb.NodeChange {
	groups := slices.Collect(maps.Values(g))
	for _, group := range groups {
		slices.Sort(group.GetNodes())
	}
	slices.SortFunc(groups, func(x, y *pb.NodeChange) int {
		a, b := x.GetChange(), y.GetChange()
		return cmp.Or(cmp.Compare(a.GetRule(), b.GetRule()), cmp.Compare(a.GetField(), b.GetField()), cmp.Compare(a.GetKey(), b.GetKey()),
			cmp.Compare(a.GetTo(), b.GetTo()), cmp.Compare(a.GetFrom(), b.GetFrom()), cmp.Compare(x.GetNodes()[0], y.GetNodes()[0]))
	})
	return groups
}
