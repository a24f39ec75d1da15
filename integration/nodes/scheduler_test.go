//go:build scheduler

package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func TestAPodIsPendingUntilTheGateOpens(t *testing.T) {
	r := newRig(t)
	r.StartScheduler()
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.create(withNetwork("False", gateKey), "a")
	r.patch(`{"status":{"allocatable":{"pods":"10"}}}`, "a")
	r.Kubectl("taint", "node", "a", "node.kubernetes.io/not-ready-")
	r.Apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\n---\n" +
		"apiVersion: v1\nkind: Pod\nmetadata: {name: job}\nspec: {containers: [{name: job, image: example.com/job}]}")
	awaitPod := func(check func(*assert.CollectT, *corev1.Pod)) {
		clustertest.Eventually(t, func(collect *assert.CollectT) {
			pod, err := r.Client.CoreV1().Pods("default").Get(t.Context(), "job", metav1.GetOptions{})
			require.NoError(collect, err)
			check(collect, pod)
		})
	}
	awaitPod(func(t *assert.CollectT, pod *corev1.Pod) {
		require.Len(t, pod.Status.Conditions, 1)
		assert.Contains(t, pod.Status.Conditions[0].Message, "untolerated taint")
	})
	r.setNetwork("True", "a")
	awaitPod(func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, "a", pod.Spec.NodeName) })
}
