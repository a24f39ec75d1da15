package node

import (
	"slices"
)

// reportGates fills in what became, or in a dry run would become, of each gate's taint.
func (p *Evaluation) reportGates(gates, orphans []*Proposal) {
	for _, c := range gates {
		before := p.before.Rules[c.Rule.ID]
		// A closure that takes no slot, as one that passes from another rule, counts before it is recorded.
		c.Gate.Tripped = before.Gate.Tripped() || c.entry.Gate.Tripped() && !c.Gate.Trips
		if len(c.Rule.keys) == 0 {
			continue
		}
		taint := c.Rule.keys[0]
		_, tainted := taint.On(p.Node.Node)
		owned := slices.Contains(before.Keys, taint)
		keepsIt := func(other *Proposal) bool {
			return other != c && (slices.Contains(other.entry.Keys, taint) ||
				other.undecided && !other.Rule.DryRun && slices.Contains(other.Rule.keys, taint))
		}
		c.Gate.Closed, c.Gate.Wants = tainted && owned, len(c.wants) > 0
		c.Gate.Adds = !tainted && c.Gate.Wants
		c.Gate.Removes = tainted && !c.undecided && len(c.wants) == 0 && (c.releases || owned) &&
			!slices.ContainsFunc(gates, keepsIt) && !slices.ContainsFunc(orphans, keepsIt)
		if c.Gate.Removes {
			c.markChanging()
		}
	}
}
