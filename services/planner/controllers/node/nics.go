package node

import (
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// passOnNICWork hands a decision's work on devices to the NIC controller. The caller holds the lock.
func (c *Controller) passOnNICWork(n *nodeState, report *pb.AdapterReport, work node.NICWork) {
	// A change to an adapter rests on the Node's record and its taint. A patch that may still land could take those away.
	if n.write.Pending() || n.write.Failure() != nil || n.decidedOn != n.facts.Node {
		work.Adapters = nil
	}
	c.Adapters.Decided(n.name, report, work.Adapters)
	c.ENIs.Decided(n.name, work.ENIs)
}

// isProved reports whether a NICPolicy's present spec has worked on some node.
func (c *Controller) isProved(rule *node.Rule) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	t := c.totals[rule]
	return t != nil && t.proved
}

// noteProof lets the nodes that were waiting for a first node go ahead, once that has proved a NICPolicy's spec. The
// proof stands even if that node is then deleted. The caller holds the lock.
func (c *Controller) noteProof(t *ruleTotals) {
	if t.proved || t.Proved == 0 {
		return
	}
	t.proved = true
	for n := range t.failures {
		c.work.Add(n.name)
	}
}
