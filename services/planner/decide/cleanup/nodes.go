package cleanup

import (
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/services/policy"
)

// Node is what cleanup needs of a Node. Created is in UTC, so that == compares two.
type Node struct {
	Name, UID, Hostname, Provider string
	Created                       time.Time
	Machine                       policy.MachineID
}

// Nodes finds the live Nodes by name and by hostname label.
type Nodes struct {
	byName     map[string]*Node
	byHostname map[string][]*Node
}

// NewNodes returns an index of the given Nodes.
func NewNodes(nodes ...Node) *Nodes {
	index := &Nodes{byName: map[string]*Node{}, byHostname: map[string][]*Node{}}
	for _, node := range nodes {
		index.Set(node)
	}
	return index
}

// Get returns the Node of that name, or the zero Node.
func (n *Nodes) Get(name string) Node {
	if node := n.byName[name]; node != nil {
		return *node
	}
	return Node{}
}

// Set adds a Node, or replaces the one of its name.
func (n *Nodes) Set(node Node) {
	n.Delete(node.Name)
	n.byName[node.Name] = &node
	if node.Hostname != "" {
		n.byHostname[node.Hostname] = append(n.byHostname[node.Hostname], &node)
	}
}

// Delete removes a Node, if it is there.
func (n *Nodes) Delete(name string) {
	node := n.byName[name]
	if node == nil {
		return
	}
	delete(n.byName, name)
	if rest := slices.DeleteFunc(n.byHostname[node.Hostname], func(other *Node) bool { return other == node }); len(rest) > 0 {
		n.byHostname[node.Hostname] = rest
	} else {
		delete(n.byHostname, node.Hostname)
	}
}

// answering returns the Nodes that a target could mean. The one with the
// recorded name comes first, and counts even if it has lost its hostname label.
func (n *Nodes) answering(p *Policy, pin string, known *policy.Binding) []*Node {
	var found []*Node
	name := pin
	if p.byHostname() {
		if found = n.byHostname[pin]; known == nil {
			return found
		}
		name = known.Node
	}
	if named := n.byName[name]; named != nil {
		return append([]*Node{named}, found...)
	}
	return found
}

// Share has a new Target use its node's copy of the strings that they have in common, which are a quarter of its size.
func (n *Nodes) Share(t *Target) {
	b := t.Recorded
	if b == nil || n.byName[b.Node] == nil {
		return
	}
	node := n.byName[b.Node]
	share := func(own *string, theirs string) {
		if *own == theirs {
			*own = theirs
		}
	}
	share(&t.Pin, node.Name)
	share(&b.TargetUID, t.UID)
	share(&b.Node, node.Name)
	share(&b.NodeUID, node.UID)
	if b.Machine == node.Machine {
		b.Machine = node.Machine
	}
}
