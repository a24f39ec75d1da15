package health

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// allDevicesKey is the taint of gate-missing-devices.yaml.
const allDevicesKey = "readiness.k8s.io/all-devices"

func TestALostGPUBelongsToTheMachineAndNotToItsNode(t *testing.T) {
	f := newFixture(t)
	s := f.startServer("a")
	f.ApplyExamples("gate-missing-devices")
	f.awaitOpen(allDevicesKey, "a")
	require.NoError(t, s.Remove(gpu))
	f.AwaitTaint(allDevicesKey, true, "a")

	nodes := f.Core("nodes", "")
	backup := nodes.Get("a")
	missing := "missing: " + gpu + " .* has gone from the bus"
	requireClosed := func() {
		t.Helper()
		f.AwaitTaint(allDevicesKey, true, "a")
		f.requireSteady("a", allDevicesKey, true, func() { s.sync(); f.awaitExplain("a", missing) })
	}

	t.Log("The kubelet registers again, with no annotations, so only the planner remembers.")
	nodes.Delete("a")
	f.CreateNodes(machine("a"), "a")
	requireClosed()

	t.Log("The Node is restored while no planner runs, so only its record remembers.")
	require.NoError(t, f.planner.Stop())
	nodes.Delete("a")
	nodes.Restore(backup)
	require.NoError(t, f.planner.Restart(t.Context()))
	requireClosed()

	t.Log("Another machine, which was built with seven GPUs, takes the name and starts afresh.")
	requireFreshStart := func(serial string, annotations map[string]string) {
		t.Helper()
		s.probe.Kill()
		nodes.Delete("a")
		another := machine(serial)
		another.Annotations, another.Spec.Taints = annotations, []corev1.Taint{{Key: allDevicesKey, Effect: corev1.TaintEffectNoSchedule}}
		f.CreateNodes(another, "a")
		require.NoError(t, s.SetFile(bootIDFile, another.Status.NodeInfo.BootID))
		require.NoError(t, s.probe.Restart(t.Context()))
		f.awaitOpen(allDevicesKey, "a")
		require.NotContains(t, f.awaitExplain("a", "7 GPUs"), "missing:")
	}
	requireFreshStart("b", nil)
	requireFreshStart("c", backup.GetAnnotations())
}
