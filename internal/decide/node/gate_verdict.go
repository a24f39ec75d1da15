package node

import (
	"slices"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// fillGateVerdicts sets each gate's GateVerdict from what the decision does to its taints, or would do if the gate were
// not a dry run. Besides the taint in its spec, a gate may have one from before an edit, or NoSchedule in place of
// NoExecute.
func (e *Evaluation) fillGateVerdicts(gates, placeholders []*Proposal) {
	present := func(taint ownership.Key) bool { _, found := taint.ValueOn(e.Node.Node); return found }
	for _, p := range gates {
		before := e.before.Rules[p.Rule.ID]
		// A node can count against maxUnavailable without taking a new slot, as when its taint is inherited from
		// another rule. It then counts at once, before the record shows it.
		p.Gate.Disrupted = p.Gate.Disrupted || before.Gate.Disrupted() || p.entry.Gate.Disrupted() && !p.Gate.WillDisrupt
		if len(p.Rule.keys) == 0 {
			continue
		}
		p.Gate.Disrupted = p.Gate.Disrupted || p.Selected && e.holdsUnrecordedSlot(p.Rule)
		p.Gate.Closed = slices.ContainsFunc(before.Keys, present) || p.Selected && !p.Rule.DryRun && !p.clearsTaint && present(p.Rule.keys[0])
		p.Gate.WantsTaint = len(p.wants) > 0
		p.Gate.AddsTaint = slices.ContainsFunc(p.wants, func(w want) bool { return !present(w.key) })
		if p.undecided || p.Gate.WantsTaint || p.Removal.Permission != Allowed {
			continue
		}
		lifts := func(taint ownership.Key) bool {
			keepsIt := func(other *Proposal) bool {
				return other != p && (slices.Contains(other.entry.Keys, taint) ||
					other.undecided && !other.Rule.DryRun && other.Rule.IsGate() && slices.Contains(other.Rule.keys, taint))
			}
			return present(taint) && !slices.ContainsFunc(gates, keepsIt) && !slices.ContainsFunc(placeholders, keepsIt)
		}
		if p.Gate.RemovesTaint = p.clearsTaint && lifts(p.Rule.keys[0]) || slices.ContainsFunc(before.Keys, lifts); p.Gate.RemovesTaint {
			p.markChanging()
		}
	}
}
