package node

import (
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// SetNode handles a new or changed Node.
func (c *Controller) SetNode(object *pb.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setNode(object)
	c.work.Add(object.GetName())
}

func (c *Controller) setNode(object *pb.Node) {
	name := object.GetName()
	n := c.nodes[name]
	if n != nil && n.aheadOfWatch && kube.IsOlder(object.GetResourceVersion(), n.facts.Node.GetResourceVersion()) {
		return
	}
	if n != nil && n.facts.Node.GetUid() != object.GetUid() {
		c.deleteNode(n)
		n = nil
	}
	if n == nil {
		n = &nodeState{name: name}
		if c.nodes[name] = n; c.listed {
			n.facts.Joined = time.Now()
		}
		c.Inventory.NodeAdded(name)
		c.Budget.SetFleetSize(len(c.nodes))
	}
	earlier, next := n.facts.Node, node.NewNode(object, n.facts.Node)
	n.facts.Node, n.aheadOfWatch = next, false
	if earlier != nil {
		if earlier.Accepted() != next.Accepted() {
			n.facts.ObservedBaseline = nil
		}
		if earlier.GetSystem().GetBootId() != next.GetSystem().GetBootId() {
			n.facts.ConditionsBeforeBoot = earlier.GetConditions()
		}
		c.recordGateEvents(earlier, next)
	}
	n.raiseBaseline(c.Inventory.Latest(name))
}

// DeleteNode handles the deletion of a Node.
func (c *Controller) DeleteNode(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[name]; n != nil {
		c.deleteNode(n)
		c.hooks.Changed(name)
	}
}

func (c *Controller) deleteNode(n *nodeState) {
	delete(c.nodes, n.name)
	c.count(n, nil)
	c.Inventory.NodeDeleted(n.name)
	c.Budget.SetFleetSize(len(c.nodes))
	c.Budget.Release(n.name)
	c.env.Queue.Withdraw(c, n.name)
}

// NodesListed tells the Controller that every existing Node has been passed to SetNode.
func (c *Controller) NodesListed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed = true
	c.requestResync()
}

// reported is called by the inventory when a node's report changes, or with nil when the report is dropped.
func (c *Controller) reported(name string, m *machine.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[name]; n != nil {
		n.raiseBaseline(m, time.Now())
		c.work.Add(name)
	}
}

// raiseBaseline adds a report's devices to the node's observed baseline. It runs for every changed report, so that a
// device counts even if it is lost again before the record is written.
func (n *nodeState) raiseBaseline(m *machine.Machine, reportedAt time.Time) {
	if facts := (node.Facts{Node: n.facts.Node, Machine: m, ReportedAt: reportedAt}); facts.WhyUnknown(time.Now()) == "" {
		n.facts.ObservedBaseline = n.facts.ObservedBaseline.Max(m.Tracked)
	}
}
