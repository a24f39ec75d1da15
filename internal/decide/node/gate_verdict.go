package node

import "slices"

// fillGateVerdicts sets each gate's GateVerdict from what the decision does to its taint, or would do if the gate were
// not a dry run.
func (e *Evaluation) fillGateVerdicts(gates, placeholders []*Proposal) {
	for _, p := range gates {
		before := e.before.Rules[p.Rule.ID]
		// A node can count against maxUnavailable without taking a new slot, as when its taint is inherited from
		// another rule. It then counts at once, before the record shows it.
		p.Gate.Disrupted = before.Gate.Disrupted() || p.entry.Gate.Disrupted() && !p.Gate.WillDisrupt
		if len(p.Rule.keys) == 0 {
			continue
		}
		taint := p.Rule.keys[0]
		_, tainted := taint.ValueOn(e.Node.Node)
		owned := slices.Contains(before.Keys, taint)
		keepsIt := func(other *Proposal) bool {
			return other != p && (slices.Contains(other.entry.Keys, taint) ||
				other.undecided && !other.Rule.DryRun && slices.Contains(other.Rule.keys, taint))
		}
		p.Gate.Closed, p.Gate.WantsTaint = tainted && owned, len(p.wants) > 0
		p.Gate.AddsTaint = !tainted && p.Gate.WantsTaint
		p.Gate.RemovesTaint = tainted && !p.undecided && len(p.wants) == 0 && (p.clearsTaint || owned) &&
			!slices.ContainsFunc(gates, keepsIt) && !slices.ContainsFunc(placeholders, keepsIt)
		if p.Gate.RemovesTaint {
			p.markChanging()
		}
	}
}
