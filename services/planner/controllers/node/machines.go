package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// A baseline and a known fault belong to the machine, and not to its Node. The functions here that take no lock need
// the caller to hold it.

// rememberDeletedFor is how long a planner remembers the machine of a deleted Node, in case it registers again.
const rememberDeletedFor = time.Hour

// deletedNode is what a Node's record and this planner knew of its machine when the Node was deleted.
type deletedNode struct {
	hardware ownership.Hardware
	gates    map[string]ownership.Gate
	accepted ownership.Acceptance
	until    time.Time
}

func (c *Controller) rememberDeleted(n *nodeState) {
	facts := c.factsOf(n)
	gone := deletedNode{facts.Hardware(time.Now()).Remembered, facts.GatesOfMachine(), n.accepted, time.Now().Add(rememberDeletedFor)}
	if !gone.hardware.Baseline.IsZero() || !gone.hardware.Faults.IsZero() || gone.gates != nil {
		c.deleted[n.name] = gone
	}
}

func (c *Controller) forgetDeleted() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.deleted, func(_ string, gone deletedNode) bool { return time.Now().After(gone.until) })
}

// followMachine brings what has been observed of a machine in line with a new version of its Node. The earlier version
// is nil for a new Node.
func (c *Controller) followMachine(n *nodeState, earlier *node.Node) {
	next, now := n.facts.Node, time.Now()
	if earlier == nil {
		// Nothing has been observed yet that an acceptance could apply to, unless the machine had a Node before.
		n.accepted = next.Accepted()
		if gone, found := c.deleted[n.name]; found {
			delete(c.deleted, n.name)
			n.facts.Observed, n.facts.EarlierGates, n.accepted = gone.hardware, gone.gates, gone.accepted
		}
		// An acceptance that was made while no planner ran has not reached the record.
		if next.Accepted().Follows(next.Record.Accepted) {
			if facts := c.factsOf(n); !facts.IsAnotherMachine(next.Record.Machine) {
				n.facts.BeforeAcceptance = next.Record.Baseline
			}
		}
	}
	facts, accepted := c.factsOf(n), next.Accepted().Follows(n.accepted)
	if accepted {
		n.accepted = next.Accepted()
	}
	// A report that names its boot is held against the Node's, so only one that does not can be out of date unnoticed.
	namesNoBoot := facts.Machine != nil && facts.Machine.BootID == ""
	switch {
	case facts.IsAnotherMachine(facts.Observed.Machine):
		// A report that lacks some of the earlier machine's devices is surely the new machine's.
		if namesNoBoot && facts.Machine.ListsTheBus() && len(facts.Observed.Baseline.Compare(facts.Machine).Missing) == 0 {
			n.facts.StaleUntil = now
		}
		n.facts.Observed, n.facts.EarlierGates, n.facts.BeforeAcceptance = ownership.Hardware{}, nil, baseline.Baseline{}
	case accepted:
		c.accept(n, facts, earlier)
	}
	if earlier != nil && namesNoBoot && !slices.Contains([]string{"", next.GetSystem().GetBootId()}, earlier.GetSystem().GetBootId()) {
		n.facts.StaleUntil = now
	}
	n.observe(c.factsOf(n))
}

// observe adds the report in the given facts to what has been observed of the machine.
func (n *nodeState) observe(facts node.Facts) {
	if n.facts.Observed = facts.Observe(time.Now()); !n.facts.Observed.Baseline.IsZero() {
		n.facts.BeforeAcceptance = baseline.Baseline{}
	}
}

// accept starts what has been observed of a machine again.
func (c *Controller) accept(n *nodeState, facts node.Facts, earlier *node.Node) {
	now := time.Now()
	// The record counts too, since a fault in the report may be known as fatal only from what an earlier planner stored.
	facts.Node = cmp.Or(earlier, facts.Node)
	before := facts.Hardware(now).Remembered
	n.facts.Observed, n.facts.EarlierGates = before.Accept(n.accepted), nil
	n.facts.BeforeAcceptance = facts.BeforeAcceptance.Merge(before.Baseline)
	// The machine may have been switched off to take a device out, and its last report still has that device.
	ready, _ := ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: string(corev1.NodeReady)}.ValueOn(n.facts.Node.Node)
	if !c.Inventory.IsConnected(n.name) || ready == string(corev1.ConditionUnknown) {
		n.facts.StaleUntil = now
	}
}

func (c *Controller) countMachineID(object *node.Node, change int) {
	if object == nil {
		return
	}
	id := object.GetSystem().GetMachineId()
	if c.machineIDs[id] += change; c.machineIDs[id] == 0 {
		delete(c.machineIDs, id)
	}
}
