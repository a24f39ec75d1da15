package node

import (
	"slices"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// holdSlot records that the closed node counts against maxUnavailable.
func (g *gateEvaluation) holdSlot() {
	if !g.state.Disrupted() {
		closure := *g.state.Closed
		closure.HoldsSlot = true
		g.state.Closed = &closure
	}
}

// noteStall notes whether a node that was closed without a slot has still not passed after startUpPeriod. As nodes are
// replaced, a mistyped gate keeps every new one out without ever reaching its cap, and only this shows it.
func (g *gateEvaluation) noteStall() {
	if g.state.Closed == nil || g.state.Disrupted() || g.result.passed() {
		return
	}
	stalls := g.state.Closed.Since.Add(startUpPeriod)
	if g.proposal.Gate.Stalled = !g.now.Before(stalls); !g.proposal.Gate.Stalled {
		g.wakeAt(stalls)
	}
}

// holdsUnrecordedSlot reports whether a node that has a gate's taint counts against maxUnavailable although its record
// does not say that it is closed. Otherwise removing the records of closed nodes would let the gate close as many again.
//
// A taint with no record is usually one that the kubelet registered with, which takes no slot. So there must be a sign
// that a record was lost: it cannot be read or written, the planner remembers it, or the gate was already closing nodes
// before this planner started and the node is not new.
func (e *Evaluation) holdsUnrecordedSlot(rule *Rule) bool {
	taint := rule.keys[0]
	if _, tainted := taint.ValueOn(e.Node.Node); !tainted || rule.DryRun {
		return false
	}
	for id, entry := range e.before.Rules {
		// A node that has passed this gate may still have the taint because another gate keeps it.
		keptByAnother := id != rule.ID && e.before.Rules[rule.ID].Gate.Passed
		if (entry.Gate.Closed != nil || keptByAnother) && slices.Contains(entry.Keys, taint) {
			return false
		}
	}
	return e.Node.RecordErr != nil || e.annotationBytes > maxRecordedBytes || slices.Contains(e.Node.slotTaints, taint) ||
		rule.HadClosedNodes && e.oldEnoughToBeInUse(rule)
}

// saveSlotTaints notes which of the node's taints count against a gate's maxUnavailable, according to its record or to
// an earlier version of the node, which may be nil.
func (n *Node) saveSlotTaints(earlier *Node) {
	var candidates []ownership.Key
	if earlier != nil {
		candidates = slices.Clone(earlier.slotTaints)
	}
	for _, entry := range n.Record.Rules {
		if entry.Gate.Disrupted() {
			candidates = append(candidates, entry.Keys...)
		}
	}
	for _, taint := range candidates {
		if _, present := taint.ValueOn(n.Node); present && !slices.Contains(n.slotTaints, taint) {
			n.slotTaints = append(n.slotTaints, taint)
		}
	}
}
