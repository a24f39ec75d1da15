// Package outlier finds the nodes that differ from others of their kind, with no rule to say what is expected.
//
// Nodes are put in groups, and each property is then put to a vote within each group. A value that few nodes have makes
// them outliers. Several values that many nodes have split the group instead, as an upgrade does while it is under way.
package outlier

import (
	"cmp"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Node is a node whose hardware is known.
type Node struct {
	Object  *pb.Node
	Machine *machine.Machine
}

// class is the nodes of one group that have the same value for every property. Votes are counted by class, so their
// cost depends on how many kinds of machine there are, and not on the size of the fleet.
type class struct {
	profile

	nodes []Node
}

// Find compares the nodes. It groups them by the label whose key is by or, if that is empty, by their instance type or
// model. The result does not depend on the order of the nodes.
func Find(nodes []Node, by string) []*pb.NodeGroup {
	type classKey struct {
		group   groupKey
		devices *deviceProfile
		host    hostValues
	}
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Object.GetName(), b.Object.GetName()) })
	profiles, classes, groups := newDeviceProfiles(), map[classKey]*class{}, map[groupKey][]*class{}
	for _, node := range nodes {
		key := classKey{groupOf(node, by), profiles.of(node.Machine), readHost(node)}
		if classes[key] == nil {
			classes[key] = &class{profile: profile{key.devices, key.host}}
			groups[key.group] = append(groups[key.group], classes[key])
		}
		classes[key].nodes = append(classes[key].nodes, node)
	}

	var found []*pb.NodeGroup
	for key, members := range groups {
		group := compare(members, profiles)
		group.Basis, group.Name = key.basis, key.name
		found = append(found, group)
	}
	slices.SortFunc(found, func(a, b *pb.NodeGroup) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetBasis(), b.GetBasis()))
	})
	return found
}

func sortedNames(classes []*class) (names []string) {
	for _, c := range classes {
		for _, node := range c.nodes {
			names = append(names, node.Object.GetName())
		}
	}
	slices.Sort(names)
	return names
}
