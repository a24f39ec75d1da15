package node

import (
	"slices"
)

// reportGates fills in what became, or in a dry run would become, of each gate's taint.
func (p *Evaluation) reportGates(gates, orphans []*Proposal) {
	for _, c := range gates {
		before := p.before.Rules[c.Rule.ID]
		// A closure that takes no slot, as one that passes from another rule, counts before it is recorded.
		c.Gate.Disrupted = before.Gate.Disrupted() || c.entry.Gate.Disrupted() && !c.Gate.WillDisrupt
		if len(c.Rule.keys) == 0 {
			continue
		}
		taint := c.Rule.keys[0]
		_, tainted := taint.ValueOn(p.Node.Node)
		owned := slices.Contains(before.Keys, taint)
		keepsIt := func(other *Proposal) bool {
			return other != c && (slices.Contains(other.entry.Keys, taint) ||
				other.undecided && !other.Rule.DryRun && slices.Contains(other.Rule.keys, taint))
		}
		c.Gate.Closed, c.Gate.WantsTaint = tainted && owned, len(c.wants) > 0
		c.Gate.AddsTaint = !tainted && c.Gate.WantsTaint
		c.Gate.RemovesTaint = tainted && !c.undecided && len(c.wants) == 0 && (c.releases || owned) &&
			!slices.ContainsFunc(gates, keepsIt) && !slices.ContainsFunc(orphans, keepsIt)
		if c.Gate.RemovesTaint {
			c.markChanging()
		}
	}
}
