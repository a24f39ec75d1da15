package node

import (
	"maps"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/decide/node"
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
	accepted string
	until    time.Time
}

func (c *Controller) rememberDeleted(n *nodeState) {
	facts := c.factsOf(n)
	gone := deletedNode{facts.Hardware(time.Now()).Remembered, facts.GatesOfMachine(), facts.Node.Accepted(), time.Now().Add(rememberDeletedFor)}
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
	accepted := earlier != nil && earlier.Accepted() != next.Accepted()
	if gone, found := c.deleted[n.name]; found {
		delete(c.deleted, n.name)
		n.facts.Observed, n.facts.EarlierGates = gone.hardware, gone.gates
		// A Node that is restored from a backup may bring an older acceptance, which its record has already acted on.
		accepted = !slices.Contains([]string{"", gone.accepted, next.Record.Accepted}, next.Accepted())
	}
	switch facts := c.factsOf(n); {
	case facts.IsAnotherMachine(facts.Observed.Machine):
		// A report that lacks some of the earlier machine's devices is surely the new machine's.
		if m := facts.Machine; m != nil && m.ListsTheBus() && len(facts.Observed.Baseline.Compare(m).Missing) == 0 {
			n.facts.StaleUntil = now
		}
		n.facts.Observed, n.facts.EarlierGates = ownership.Hardware{}, nil
	case accepted:
		n.facts.Observed, n.facts.EarlierGates = facts.Observed.Accept(), nil
	}
	if earlier != nil && earlier.GetSystem().GetBootId() != "" && earlier.GetSystem().GetBootId() != next.GetSystem().GetBootId() {
		n.facts.StaleUntil = now
	}
	facts := c.factsOf(n)
	n.facts.Observed = facts.Observe(now)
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
