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

// progressOf says how far a NICPolicy's rollout has got.
func (c *Controller) progressOf(rule *node.Rule) (progress node.Progress) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.totals[rule]; t != nil {
		progress = t.progress
	}
	return progress
}

// noteProgress brings a NICPolicy's progress in line with its totals, and has the nodes that it affects decided again. A
// proof stands even if the node that gave it is deleted. The caller holds the lock.
func (c *Controller) noteProgress(t *ruleTotals) {
	before := t.progress
	switch t.progress = (node.Progress{Proved: before.Proved || t.Proved > 0, IdleWaiting: t.IdleWaiting > 0}); {
	case t.progress == before:
	case t.progress.Proved == before.Proved && t.progress.IdleWaiting: // A busy node may have to give its slot up.
		for n := range t.closed {
			c.work.Add(n.name)
		}
	default:
		for n := range t.failures {
			c.work.Add(n.name)
		}
	}
}
