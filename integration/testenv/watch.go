package testenv

import (
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
