package nodes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// awaitVerdicts waits until a planner has reached the same verdict for each of the three pools on the Node "a".
func (r *rig) awaitVerdicts(planner *testenv.Service, message string) {
	r.t.Helper()
	client := pb.NewPlannerServiceClient(r.Dial(planner))
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		response, err := client.GetNode(r.t.Context(), &pb.GetNodeRequest{Name: "a"})
		require.NoError(t, err)
		require.Len(t, response.GetVerdicts(), 3)
		for _, verdict := range response.GetVerdicts() {
			require.Equal(t, message, verdict.GetMessage(), verdict.GetRule())
			require.Equal(t, pb.Verdict_STATE_CONVERGED, verdict.GetState(), verdict.GetRule())
		}
	})
}

func TestAHandedOverNICStaysPublished(t *testing.T) {
	const (
		onName = `select: 'device.nic.interfaces.exists(i, i.name.startsWith("ib"))', `
		plain  = onName + `resourceName: example.com/infiniband, annotation: example.com/infiniband`
		macs   = "example.com/macs"
	)
	first, second, third := sysfstest.InfiniBandAddress(0), sysfstest.InfiniBandAddress(1), sysfstest.InfiniBandAddress(2)
	r := newRig(t)
	r.awaitMetric(r.planner, "nodemuster_leader 1")
	standby := r.StartPlanner("--executor="+r.executor.Address, "--warm-up=0")
	r.create(corev1.Node{}, "a")
	r.policy(v1alpha1.KindDevicePool, "plain", plain)
	r.policy(v1alpha1.KindDevicePool, "reshaped", onName+`annotation: example.com/macs, annotationExpression: '{"mac": device.nic.interfaces[0].mac}'`)
	r.policy(v1alpha1.KindDevicePool, "counted", onName+`resourceName: example.com/counted`)
	tree, err := sysfstest.GPUServer().Write(t.TempDir())
	require.NoError(t, err)
	probe := r.StartProbe("a", "--planner="+r.planner.Address+","+standby.Address, "--sysroot="+tree.Root, "--scan-interval=100ms")
	r.awaitVerdicts(r.planner, "devices chosen: 8")
	before, history := r.node("a"), r.history()

	// The first NIC is seen with no driver on its way to vfio-pci.
	require.NoError(t, tree.Bind(first, ""))
	require.NoError(t, tree.MoveToPod(second))
	r.awaitVerdicts(r.planner, "devices chosen: 8; handed over: "+first+", "+second)
	require.NoError(t, tree.Bind(first, "vfio-pci"))

	// The third is taken while neither the probe nor the next leader is running.
	require.NoError(t, probe.Stop())
	require.NoError(t, standby.Stop())
	require.NoError(t, tree.Bind(third, "igb_uio"))
	require.NoError(t, r.planner.Stop())
	require.NoError(t, standby.Start())
	require.NoError(t, probe.Start())
	r.awaitMetric(standby, "nodemuster_leader 1")
	handedOver := "devices chosen: 8; handed over: " + first + ", " + second + ", " + third
	r.awaitVerdicts(standby, handedOver)

	muster := func(args ...string) string {
		return r.Muster(append(args, "--insecure", "--planner="+standby.Address)...)
	}
	require.Contains(t, muster("explain", "a"), handedOver)
	saved, snapshot := filepath.Join(t.TempDir(), "pool.yaml"), filepath.Join(t.TempDir(), "fleet.json")
	require.NoError(t, os.WriteFile(saved, []byte(manifest(v1alpha1.KindDevicePool, "plain", plain+", count: 8")), 0o600))
	require.NoError(t, os.WriteFile(snapshot, []byte(muster("nodes", "-o", "json")), 0o600))
	require.Contains(t, muster("plan", "-f", saved), "No changes")
	require.Contains(t, r.Muster("plan", "-f", saved, "--snapshot", snapshot), "No changes")
	r.policy(v1alpha1.KindDevicePool, "plain", plain+", dryRun: true")
	r.awaitCounts(v1alpha1.KindDevicePool, "plain", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	r.policy(v1alpha1.KindDevicePool, "plain", plain)
	r.awaitCounts(v1alpha1.KindDevicePool, "plain", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	require.Len(t, history(), 1, "a handover must write nothing")

	r.patch(`{"metadata":{"annotations":{"example.com/infiniband":null,"example.com/macs":"[]"}}}`, "a")
	r.await("the annotations as they were", func(node *corev1.Node) bool {
		return node.Annotations[infiniband] == before.Annotations[infiniband] && node.Annotations[macs] == before.Annotations[macs]
	}, "a")

	require.NoError(t, tree.Remove(first))
	require.NoError(t, tree.Restore(second))
	r.awaitVerdicts(standby, "devices chosen: 7; handed over: "+third)
	r.awaitResource(7, "a")
	require.NotContains(t, r.node("a").Annotations[infiniband], first)
	require.Contains(t, r.node("a").Annotations[infiniband], `"interface":"ib2"`)
}
