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
	// unknownReason explains the node unknownExample.
	unknownExample, unknownReason string
	changes, held                 changeGroups
	problems                      map[problemKey]*pb.NodeProblem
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

// add adds the whole of a node's outcome.
func (p *nodePlan) add(o outcome) {
	p.addChanges(o, o.Changes, o.HeldRemovals)
	for _, verdict := range o.Verdicts {
		if verdict.State >= node.Held {
			p.addProblem(o, verdict)
		}
	}
	if i := slices.IndexFunc(o.Verdicts, o.isUnknown); i >= 0 {
		p.addUnknown(o, o.Verdicts[i])
	}
}

// addUnknown adds a node on which a rule cannot decide. A silent probe is what a reader expects, so only another cause
// is worth explaining.
func (p *nodePlan) addUnknown(o outcome, verdict node.Verdict) {
	name := o.node.GetName()
	p.unknown = append(p.unknown, name)
	if o.Hardware.Unknown == "" && (p.unknownExample == "" || name < p.unknownExample) {
		p.unknownExample, p.unknownReason = name, fmt.Sprintf("%s: %s: %s", name, verdict.Rule.ID, verdict.Message)
	}
}

// addChanges counts a node, and adds some of its changes. It must be called once for each node.
func (p *nodePlan) addChanges(o outcome, changes, held []*pb.Change) {
	p.total++
	p.changing += oneIf(len(changes) > 0)
	p.size += p.changes.add(o, changes) + p.held.add(o, held)
}

// addProblem adds a node to the group for a verdict that is held or has failed, and returns the group.
func (p *nodePlan) addProblem(o outcome, verdict node.Verdict) *pb.NodeProblem {
	name := o.node.GetName()
	p.size += memberBytes + len(name)
	problem := p.problem(verdict.Rule.ID, verdict.Reason, verdict.Message)
	if problem.Nodes = append(problem.Nodes, name); name < problem.GetNodes()[0] {
		problem.Message = verdict.Message
		swapEnds(problem.GetNodes())
	}
	return problem
}

func oneIf(counts bool) int32 {
	if counts {
		return 1
	}
	return 0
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
		Total: p.total, Changing: p.changing, Unknown: p.unknown, UnknownReason: p.unknownReason,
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
func (g changeGroups) add(o outcome, changes []*pb.Change) (size int) {
	name := o.node.GetName()
	for _, change := range changes {
		key := changeKey{change.GetField(), change.GetRule(), change.GetKey(), change.GetFrom(), change.GetTo(), change.From == nil, change.To == nil}
		group := g[key]
		if group == nil {
			group = &pb.NodeChange{Change: change}
			g[key] = group
			size += groupBytes + proto.Size(change)
		}
		size += memberBytes + len(name)
		group.Removals += oneIf(o.isRemoval(change))
		group.NewTaints += oneIf(o.isNewTaint(change))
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
