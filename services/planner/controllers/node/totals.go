package node

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Counts are one rule's totals over the fleet.
type Counts struct {
	Selected, Matched int
	ByState           [node.Failed + 1]int

	// These count the fields of node.RemovalVerdict. AwaitingCount is the nodes whose permission is Counting.
	Carrying, CarryingUnknown, DueRemoval, AwaitingCount, EditPending int
	// These apply only to gates and NICPolicies, and count the fields of node.GateVerdict. AwaitingSlot is the nodes that are Held.
	Closed, Disrupted, WillDisrupt, AwaitingSlot, Stalled, AddsTaint, RemovesTaint, LacksCondition int
	// These count the fields of node.NICVerdict.
	Proved, IdleWaiting, Surplus int
}

// ruleTotals holds the totals of one generation of one rule.
type ruleTotals struct {
	Counts

	rule *node.Rule
	// complete is set once every node has been decided on under the rule.
	complete bool
	// progress is for a NICPolicy.
	progress node.Progress
	failures map[*nodeState]v1alpha1.Failure
	closed   sets.Set[*nodeState]
}

// contribution is what one node adds to one rule's totals. It is small, as there is one for each node and rule.
type contribution struct {
	totals            *ruleTotals
	selected, matches bool
	state             node.State
	gate              node.GateVerdict
	removal           node.RemovalVerdict
	nic               node.NICVerdict
}

func (part contribution) add(sign int) {
	step := func(count *int, applies bool) {
		if applies {
			*count += sign
		}
	}
	counts := &part.totals.Counts
	step(&counts.Selected, part.selected)
	step(&counts.ByState[part.state], part.selected)
	step(&counts.Matched, part.matches)
	step(&counts.Carrying, part.removal.Carries)
	step(&counts.CarryingUnknown, part.removal.Unknown)
	step(&counts.DueRemoval, part.removal.Due)
	step(&counts.AwaitingCount, part.removal.Permission == node.Counting)
	step(&counts.EditPending, part.removal.EditPending)
	step(&counts.AwaitingSlot, part.gate.Held)
	step(&counts.Stalled, part.gate.Stalled)
	step(&counts.Closed, part.gate.Closed)
	step(&counts.Disrupted, part.gate.Disrupted)
	step(&counts.WillDisrupt, part.gate.WillDisrupt)
	step(&counts.AddsTaint, part.gate.AddsTaint)
	step(&counts.RemovesTaint, part.gate.RemovesTaint)
	step(&counts.LacksCondition, part.gate.LacksCondition)
	step(&counts.Proved, part.nic.Proved)
	step(&counts.IdleWaiting, part.nic.IdleWaiting)
	step(&counts.Surplus, part.nic.Surplus)
}

// count replaces what a node adds to the rules' totals.
func (c *Controller) count(n *nodeState, verdicts []node.Verdict) {
	before, after := n.counted, make([]contribution, 0, len(verdicts))
	for _, verdict := range verdicts {
		if verdict.Rule.Absent { // These come last, and have no totals.
			break
		}
		// A node that the selector has dropped counts as selected for as long as its removal is held.
		selected := verdict.Selected || verdict.Reason == node.ReasonMaxRemovals
		state := withFailure(verdict, n.write.Failure()).State
		after = append(after, contribution{c.totals[verdict.Rule], selected, verdict.Matches, state, verdict.Gate, verdict.Removal, verdict.NIC})
	}
	n.counted = after
	// A held or failed node always counts as changed, because its message may be different.
	unchanged := func(i int) bool {
		return i < len(before) && i < len(after) && before[i] == after[i] && after[i].state < node.Held
	}

	var changed []*ruleTotals
	for i, part := range before {
		if !unchanged(i) {
			part.add(-1)
			delete(part.totals.failures, n)
			part.totals.closed.Delete(n)
			changed = append(changed, part.totals)
		}
	}
	for i, part := range after {
		if unchanged(i) {
			continue
		}
		if part.add(1); part.selected && part.state >= node.Held {
			verdict := withFailure(verdicts[i], n.write.Failure())
			part.totals.failures[n] = v1alpha1.Failure{Node: n.name, Reason: verdict.Reason, Message: verdict.Message}
		}
		if part.gate.Closed {
			part.totals.closed.Insert(n)
		}
		changed = append(changed, part.totals)
	}
	for _, t := range changed {
		c.totalsChanged(t)
	}
}

func (c *Controller) totalsChanged(t *ruleTotals) {
	if c.noteProgress(t); t.complete && c.totals[t.rule] == t {
		c.setLimits(t)
		c.hooks.TotalsChanged(t.rule.ID)
	}
}

// withFailure marks a verdict as failed if the node's last patch failed and the rule has a change in it. The failure
// may be nil.
func withFailure(verdict node.Verdict, failure *pb.ApplyResponse) node.Verdict {
	if failure != nil && verdict.Changing && !verdict.Rule.DryRun {
		verdict.State, verdict.Reason, verdict.Message = node.Failed, "WriteFailed", failure.GetMessage()
		if failure.GetOutcome() == pb.Outcome_OUTCOME_REFUSED {
			verdict.Reason = "WriteRefused"
		}
	}
	return verdict
}

// Totals is one rule's counts and failures across the fleet.
type Totals struct {
	Counts

	// Failures are the first few failed or held nodes, by name.
	Failures []v1alpha1.Failure
	// FirstClosed are the first few nodes that carry the rule's taint, by name.
	FirstClosed []string
	// Use is what the budget counts besides, and Hold is zero unless the rule's removals are held.
	Use  *pb.BudgetUse
	Hold v1alpha1.Hold
	// FleetSize is the number of Nodes, selected or not.
	FleetSize int
}

// Totals returns a rule's totals. It returns false until every node has been decided on under the rule. It also returns
// false while held nodes are about to get a slot, so that the status does not briefly show them as held, and while
// the nodes of a hold that has just begun have yet to be decided on again.
func (c *Controller) Totals(rule *node.Rule) (Totals, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	t := c.totals[rule]
	if t == nil || !t.complete || c.Budget.Admitting(budgetKey(rule)) {
		return Totals{}, false
	}
	totals := Totals{Counts: t.Counts, FleetSize: len(c.nodes)}
	if totals.Use, totals.Hold = c.Budget.Use(rule.ID); totals.Use.GetHeld() && t.AwaitingCount > 0 {
		return Totals{}, false
	}
	for _, failure := range t.failures {
		totals.Failures = reconcile.InsertBounded(totals.Failures, failure, v1alpha1.MaxFailures, failureOrder(rule))
	}
	for n := range t.closed {
		totals.FirstClosed = reconcile.InsertBounded(totals.FirstClosed, n.name, v1alpha1.MaxFailures, strings.Compare)
	}
	return totals, true
}

// failureOrder sorts failures by node. In a NICPolicy's rollout nearly every node waits for a slot, so those come last.
// Otherwise they would crowd out the node that they are waiting for.
func failureOrder(rule *node.Rule) func(a, b v1alpha1.Failure) int {
	rank := func(failure v1alpha1.Failure) int {
		if rule.Stage() == node.StageNICs && failure.Reason == node.ReasonMaxUnavailable {
			return 1
		}
		return 0
	}
	return func(a, b v1alpha1.Failure) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Node, b.Node)) }
}
