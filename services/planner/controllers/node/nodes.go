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
	c.countMachineID(earlier, -1)
	c.countMachineID(next, 1)
	if boot := next.GetSystem().GetBootId(); earlier == nil || earlier.GetSystem().GetBootId() != boot {
		c.Inventory.SetBoot(name, boot)
		if earlier != nil {
			n.facts.ConditionsBeforeBoot = earlier.GetConditions()
		}
	}
	if earlier != nil {
		c.recordGateEvents(earlier, next)
	}
	c.followMachine(n, earlier)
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
	c.rememberDeleted(n)
	c.countMachineID(n.facts.Node, -1)
	delete(c.nodes, n.name)
	c.count(n, nil)
	c.Inventory.NodeDeleted(n.name)
	c.Budget.SetFleetSize(len(c.nodes))
	c.Budget.Release(n.name)
	c.passOnNICWork(n, nil, node.NICWork{})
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
		facts := n.facts
		facts.Machine, facts.ReportedAt = m, time.Now()
		n.observe(facts)
		c.work.Add(name)
	}
}
