package cleanup

import (
	"slices"
	"strings"
	"time"

	"k8s.io/utils/lru"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Node is what cleanup needs of a Node. Created is in UTC, so that == compares two.
type Node struct {
	Name, UID, Hostname, Provider string
	Created                       time.Time
	Machine                       ownership.MachineID
}

// Nodes finds the live Nodes by name and by hostname label.
type Nodes struct {
	byName                  map[string]*Node
	byHostname, byMachineID nodeGroups
	// departed has the last deleted Node of each name. A policy that was failing while a
	// node returned and left again learns of that here, and does not trust its old mark.
	departed *lru.Cache
}

// maxDeparted bounds the deleted Nodes that are remembered.
const maxDeparted = 10_000

type departedNode struct {
	uid     string
	created time.Time
}

// nodeGroups holds the Nodes that have each value of some field. An empty value is not indexed.
type nodeGroups map[string][]*Node

func (g nodeGroups) add(value string, node *Node) {
	if value != "" {
		g[value] = append(g[value], node)
	}
}

func (g nodeGroups) remove(value string, node *Node) {
	if g[value] = slices.DeleteFunc(g[value], func(other *Node) bool { return other == node }); len(g[value]) == 0 {
		delete(g, value)
	}
}

func (n *Node) machineKey() string { return strings.ToLower(n.Machine.MachineID) }

// NewNodes returns an index of the given Nodes.
func NewNodes(nodes ...Node) *Nodes {
	index := &Nodes{byName: map[string]*Node{}, byHostname: nodeGroups{}, byMachineID: nodeGroups{}, departed: lru.New(maxDeparted)}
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
	n.unlink(node.Name)
	n.byName[node.Name] = &node
	n.byHostname.add(node.Hostname, &node)
	n.byMachineID.add(node.machineKey(), &node)
}

// Delete removes a Node, if it is there.
func (n *Nodes) Delete(name string) {
	if node := n.byName[name]; node != nil {
		n.departed.Add(name, departedNode{node.UID, node.Created})
	}
	n.unlink(name)
}

// cameAndWent returns a Node of a binding's name that was made after the recorded one, and has been deleted too.
func (n *Nodes) cameAndWent(b *ownership.Binding) (last departedNode, found bool) {
	if value, known := n.departed.Get(b.Node); known {
		last = value.(departedNode)
	}
	return last, last.created.After(b.NodeCreated)
}

func (n *Nodes) unlink(name string) {
	node := n.byName[name]
	if node == nil {
		return
	}
	delete(n.byName, name)
	n.byHostname.remove(node.Hostname, node)
	n.byMachineID.remove(node.machineKey(), node)
}

// Affected returns the names, hostnames and machineID whose targets have to be decided again now that this Node has
// come or gone. Besides its own, those are of the Node whose machineID it made shared, or left unique.
func (n *Nodes) Affected(node Node) []string {
	names := []string{node.Name, node.Hostname, node.Machine.MachineID}
	if sharing := n.byMachineID[node.machineKey()]; len(sharing) <= 2 {
		for _, other := range sharing {
			names = append(names, other.Name, other.Hostname)
		}
	}
	return names
}

func (n *Nodes) sharesMachineID(node *Node) bool { return len(n.byMachineID[node.machineKey()]) > 1 }

// isCloned reports whether a Node on another machine has the same machineID.
func (n *Nodes) isCloned(node *Node) bool {
	return slices.ContainsFunc(n.byMachineID[node.machineKey()], func(other *Node) bool {
		return !strings.EqualFold(other.Machine.SystemUUID, node.Machine.SystemUUID)
	})
}

// renamed returns the name of a later Node that is surely on a binding's machine, or the empty string.
func (n *Nodes) renamed(b *ownership.Binding) string {
	same := n.byMachineID[strings.ToLower(b.Machine.MachineID)]
	if len(same) != 1 || !same[0].Created.After(b.NodeCreated) || b.Machine.SystemUUID == "" || n.replaces(same[0], b) {
		return ""
	}
	return same[0].Name
}

// replaces reports whether a Node is a new one, on another machine than the binding's.
func (n *Nodes) replaces(node *Node, b *ownership.Binding) bool {
	return b.IsReplacedBy(node.UID, node.Machine, n.sharesMachineID(node))
}

// isOtherMachine is like replaces, but also sees a machine that has taken over the very same Node object.
func (n *Nodes) isOtherMachine(node *Node, b *ownership.Binding) bool {
	return b.Machine.Differs(node.Machine, b.Node, n.sharesMachineID(node) || b.Cloned)
}

// lack reports whether a binding's node is gone, or its name is now another machine's.
func (n *Nodes) lack(b *ownership.Binding) bool {
	return n.byName[b.Node] == nil || n.replaces(n.byName[b.Node], b)
}

// matching returns the Nodes that a target could mean. The one with the
// recorded name comes first, and counts even if it has lost its hostname label.
func (n *Nodes) matching(p *Policy, nodeKey string, known *ownership.Binding) []*Node {
	var found []*Node
	name := nodeKey
	if p.byHostname() {
		if found = n.byHostname[nodeKey]; known == nil {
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
	share(&t.NodeKey, node.Name)
	share(&b.TargetUID, t.UID)
	share(&b.Claim, t.Claim)
	share(&b.Node, node.Name)
	share(&b.NodeUID, node.UID)
	if b.Machine == node.Machine {
		b.Machine = node.Machine
	}
}
