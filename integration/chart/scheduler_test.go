//go:build scheduler

package chart

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestThePodsAvoidDeadAndCordonedNodesAndStartBehindGates(t *testing.T) {
	c := testenv.Start(t)
	const own = `tolerations=[{"key": "example.com/own", "operator": "Exists"}]`
	c.Install("--set-json", "planner."+own, "--set-json", "executor."+own)
	c.StartScheduler()
	addNode := func(name string, spec corev1.NodeSpec) {
		c.CreateReadyNode(corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelHostname: name}},
			Spec:       spec,
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("32Gi"), "pods": resource.MustParse("100")}},
		}, name)
	}
	tainted := func(key string, effects ...corev1.TaintEffect) (spec corev1.NodeSpec) {
		for _, effect := range effects {
			spec.Taints = append(spec.Taints, corev1.Taint{Key: key, Effect: effect})
		}
		return spec
	}
	addNode("unreachable", tainted(corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute))
	addNode("not-ready", tainted(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute))
	addNode("out-of-service", tainted(corev1.TaintNodeOutOfService, corev1.TaintEffectNoExecute))
	addNode("cordoned", corev1.NodeSpec{Unschedulable: true})

	// No controller runs here, so the test makes the Deployments' pods.
	pods := c.Client.CoreV1().Pods(testenv.Namespace)
	for _, name := range []string{"nodemuster-planner", "nodemuster-executor"} {
		deployment, err := c.Client.AppsV1().Deployments(testenv.Namespace).Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		for replica := range *deployment.Spec.Replicas {
			pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
			pod.Name = fmt.Sprint(name, "-", replica)
			_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
			require.NoError(t, err)
		}
	}
	awaitPods := func(check func(*assert.CollectT, corev1.Pod)) {
		testenv.Eventually(t, func(collect *assert.CollectT) {
			all, err := pods.List(t.Context(), metav1.ListOptions{})
			require.NoError(collect, err)
			require.Len(collect, all.Items, 4)
			for _, pod := range all.Items {
				check(collect, pod)
			}
		})
	}
	awaitPods(func(t *assert.CollectT, pod corev1.Pod) {
		require.Empty(t, pod.Spec.NodeName)
		require.Len(t, pod.Status.Conditions, 1)
		assert.Contains(t, pod.Status.Conditions[0].Message, "0/4 nodes are available")
	})

	gated := tainted("example.com/own", corev1.TaintEffectNoExecute)
	gated.Taints = append(gated.Taints, exampleTaints(t)...)
	addNode("gated", gated)
	awaitPods(func(t *assert.CollectT, pod corev1.Pod) { assert.Equal(t, "gated", pod.Spec.NodeName) })
}
