package testenv

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// RecordNodes starts to watch every Node until the test ends. Each call of the function that it returns gives the
// versions that have been written since the call before, in order. The first call starts with the present versions.
func (c *Cluster) RecordNodes() (since func() []*corev1.Node) {
	c.t.Helper()
	list := func() *corev1.NodeList {
		nodes, err := c.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
		Check(c.t, err)
		return nodes
	}
	var versions []*corev1.Node
	seen := map[string]bool{}
	add := func(node *corev1.Node) { versions, seen[node.ResourceVersion] = append(versions, node), true }

	first := list()
	for _, node := range first.Items {
		add(&node)
	}
	changes, err := c.Client.CoreV1().Nodes().Watch(c.t.Context(), metav1.ListOptions{ResourceVersion: first.ResourceVersion})
	Check(c.t, err)
	c.t.Cleanup(changes.Stop)
	return func() (written []*corev1.Node) {
		for _, latest := range list().Items {
			for !seen[latest.ResourceVersion] {
				node, ok := (<-changes.ResultChan()).Object.(*corev1.Node)
				require.True(c.t, ok, "the watch ended")
				add(node)
			}
		}
		written, versions = versions, nil
		return written
	}
}

// RecordMoves is like RecordNodes, but its function describes each change to what is Published, however brief it was.
func (c *Cluster) RecordMoves() (since func() []string) {
	c.t.Helper()
	written, last := c.RecordNodes(), map[string]map[string]string{}
	return func() (all []string) {
		for _, version := range written() {
			before, now := last[version.Name], Published(version)
			if last[version.Name] = now; before == nil {
				continue
			}
			keys := maps.Clone(before)
			maps.Copy(keys, now)
			for key := range keys {
				if before[key] != now[key] {
					all = append(all, fmt.Sprintf("%s: %s: %q to %q", version.Name, key, before[key], now[key]))
				}
			}
		}
		slices.Sort(all)
		return all
	}
}

// Published returns all that rules can put on a Node, except the record.
func Published(live *corev1.Node) map[string]string {
	all := map[string]string{}
	for key, value := range live.Labels {
		all["label "+key] = value
	}
	for key, value := range live.Annotations {
		all["annotation "+key] = value
	}
	delete(all, "annotation "+ownership.RecordAnnotation)
	for name, quantity := range live.Status.Capacity {
		all["capacity "+string(name)] = quantity.String()
	}
	for name, quantity := range live.Status.Allocatable {
		all["allocatable "+string(name)] = quantity.String()
	}
	for _, taint := range live.Spec.Taints {
		all["taint "+taint.Key] += string(taint.Effect) + taint.Value
	}
	return all
}
