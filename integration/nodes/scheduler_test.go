//go:build scheduler

package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestAPodIsPendingUntilTheGateOpens(t *testing.T) {
	f := newFixture(t)
	f.StartScheduler()
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	f.CreateNodes(withNetwork("False", gateKey), "a")
	f.PatchNodes(`{"status":{"allocatable":{"pods":"10"}}}`, "a")
	f.Kubectl("taint", "node", "a", "node.kubernetes.io/not-ready-")
	f.Apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\n---\n" +
		"apiVersion: v1\nkind: Pod\nmetadata: {name: job}\nspec: {containers: [{name: job, image: example.com/job}]}")
	testenv.Await(f.Core("pods", "default"), "job", func(t *assert.CollectT, pod *corev1.Pod) {
		require.Len(t, pod.Status.Conditions, 1)
		assert.Contains(t, pod.Status.Conditions[0].Message, "untolerated taint")
	})
	f.setNetwork("True", "a")
	testenv.Await(f.Core("pods", "default"), "job", func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, "a", pod.Spec.NodeName) })
}
