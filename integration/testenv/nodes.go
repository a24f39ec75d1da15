package testenv

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// CreateNodes creates copies of a Node under the given names, all at once.
func (c *Cluster) CreateNodes(template corev1.Node, names ...string) {
	c.t.Helper()
	Parallel(c.t, len(names), len(names), func(i int) error {
		node := template.DeepCopy()
		node.Name = names[i]
		_, err := c.Client.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
		return err
	})
}

// CreateReadyNode creates a Node, and then removes the not-ready taint that the API server gives to every new one.
func (c *Cluster) CreateReadyNode(template corev1.Node, name string) {
	c.t.Helper()
	c.CreateNodes(template, name)
	// A gate may taint the Node between the read and the write.
	Check(c.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := c.Node(name)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == corev1.TaintNodeNotReady && !slices.Contains(template.Spec.Taints, taint)
		})
		_, err := c.Client.CoreV1().Nodes().Update(c.t.Context(), node, metav1.UpdateOptions{})
		return err
	}))
}

// Node returns a Node that must exist.
func (c *Cluster) Node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
	Check(c.t, err)
	return node
}

// PatchNodes sends a strategic merge patch to all of the Nodes at once. It goes to the status
// subresource, so it can change the status and the metadata, but not the spec.
func (c *Cluster) PatchNodes(patch string, names ...string) {
	c.t.Helper()
	Parallel(c.t, len(names), len(names), func(i int) error {
		_, err := c.Client.CoreV1().Nodes().PatchStatus(c.t.Context(), names[i], []byte(patch))
		return err
	})
}

// SetNodeCondition sets one condition on the Nodes, and leaves their other conditions alone.
func (c *Cluster) SetNodeCondition(conditionType string, status corev1.ConditionStatus, names ...string) {
	c.t.Helper()
	c.PatchNodes(fmt.Sprintf(`{"status": {"conditions": [{"type": %q, "status": %q}]}}`, conditionType, status), names...)
}

// AwaitNodes waits until each Node satisfies a predicate. The description appears in the failure message.
func (c *Cluster) AwaitNodes(description string, holds func(*corev1.Node) bool, names ...string) {
	c.t.Helper()
	for _, name := range names {
		Await(c.Core("nodes", ""), name, func(t *assert.CollectT, node *corev1.Node) {
			require.True(t, holds(node), "%s: want %s; have %v %v %v", name, description, node.Labels, node.Annotations, node.Spec.Taints)
		})
	}
}

// AwaitLabel waits until a label has the value on each Node. The empty value matches a missing label.
func (c *Cluster) AwaitLabel(key, value string, names ...string) {
	c.t.Helper()
	c.AwaitNodes(key+"="+value, func(node *corev1.Node) bool { return node.Labels[key] == value }, names...)
}

// AwaitTaint waits until a taint is present on each Node, or until it is absent from each.
func (c *Cluster) AwaitTaint(key string, present bool, names ...string) {
	c.t.Helper()
	c.AwaitNodes(fmt.Sprint("taint ", key, " ", present), func(node *corev1.Node) bool { return HasTaint(node, key) == present }, names...)
}

// HasTaint reports whether a Node has a taint with the key, whatever its effect.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// RecordNode starts to watch a Node. The function that it returns ends the watch, and returns every
// version of the Node from the present one on.
func (c *Cluster) RecordNode(name string) (history func() []*corev1.Node) {
	c.t.Helper()
	first := c.Node(name)
	changes, err := c.Client.CoreV1().Nodes().Watch(c.t.Context(), metav1.SingleObject(first.ObjectMeta))
	Check(c.t, err)
	return func() []*corev1.Node {
		defer changes.Stop()
		versions, last := []*corev1.Node{first}, c.Node(name).ResourceVersion
		for versions[len(versions)-1].ResourceVersion != last {
			node, ok := (<-changes.ResultChan()).Object.(*corev1.Node)
			require.True(c.t, ok, "the watch ended")
			versions = append(versions, node)
		}
		return versions
	}
}
