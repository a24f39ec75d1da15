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
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// awaitVerdicts waits until a planner has reached the same verdict for each of the three pools on the Node "a".
func (f *fixture) awaitVerdicts(planner *testenv.Service, message string) {
	f.t.Helper()
	client := pb.NewPlannerServiceClient(f.Dial(planner))
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		response, err := client.GetNode(f.t.Context(), &pb.GetNodeRequest{Name: "a"})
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
	f := newFixture(t)
	f.AwaitMetric(f.planner, "nodemuster_leader 1")
	standby := f.StartPlanner("--executor="+f.executor.Address, "--warm-up=0")
	f.CreateNodes(corev1.Node{}, "a")
	f.ApplyPolicy(v1alpha1.KindDevicePool, "plain", plain)
	f.ApplyPolicy(v1alpha1.KindDevicePool, "reshaped", onName+`annotation: example.com/macs, annotationExpression: '{"mac": device.nic.interfaces[0].mac}'`)
	f.ApplyPolicy(v1alpha1.KindDevicePool, "counted", onName+`resourceName: example.com/counted`)
	tree := testenv.WriteMachine(t, sysfstest.GPUServer())
	probe := f.StartProbe("a", "--planner="+f.planner.Address+","+standby.Address, "--sysroot="+tree.Root, "--scan-interval=100ms")
	f.awaitVerdicts(f.planner, "devices chosen: 8")
	before, history := f.Node("a"), f.RecordNode("a")

	// The first NIC is seen with no driver on its way to vfio-pci.
	require.NoError(t, tree.Bind(first, ""))
	require.NoError(t, tree.MoveToPod(second))
	f.awaitVerdicts(f.planner, "devices chosen: 8; handed over: "+first+", "+second)
	require.NoError(t, tree.Bind(first, "vfio-pci"))

	// The third is taken while neither the probe nor the next leader is running.
	require.NoError(t, probe.Stop())
	require.NoError(t, standby.Stop())
	require.NoError(t, tree.Bind(third, "igb_uio"))
	require.NoError(t, f.planner.Stop())
	require.NoError(t, standby.Start())
	require.NoError(t, probe.Start())
	f.AwaitMetric(standby, "nodemuster_leader 1")
	handedOver := "devices chosen: 8; handed over: " + first + ", " + second + ", " + third
	f.awaitVerdicts(standby, handedOver)

	muster := func(args ...string) string {
		return f.Muster(append(args, "--insecure", "--planner="+standby.Address)...)
	}
	require.Contains(t, muster("explain", "a"), handedOver)
	saved, snapshot := filepath.Join(t.TempDir(), "pool.yaml"), filepath.Join(t.TempDir(), "fleet.json")
	require.NoError(t, os.WriteFile(saved, []byte(testenv.Manifest(v1alpha1.KindDevicePool, "plain", plain+", count: 8")), 0o600))
	require.NoError(t, os.WriteFile(snapshot, []byte(muster("nodes", "-o", "json")), 0o600))
	require.Contains(t, muster("plan", "-f", saved), "No changes")
	require.Contains(t, f.Muster("plan", "-f", saved, "--snapshot", snapshot), "No changes")
	f.ApplyPolicy(v1alpha1.KindDevicePool, "plain", plain+", dryRun: true")
	f.awaitCounts(v1alpha1.KindDevicePool, "plain", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.ApplyPolicy(v1alpha1.KindDevicePool, "plain", plain)
	f.awaitCounts(v1alpha1.KindDevicePool, "plain", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	require.Len(t, history(), 1, "a handover must write nothing")

	f.PatchNodes(`{"metadata":{"annotations":{"example.com/infiniband":null,"example.com/macs":"[]"}}}`, "a")
	f.AwaitNodes("the annotations as they were", func(node *corev1.Node) bool {
		return node.Annotations[infiniband] == before.Annotations[infiniband] && node.Annotations[macs] == before.Annotations[macs]
	}, "a")

	require.NoError(t, tree.Remove(first))
	require.NoError(t, tree.Restore(second))
	f.awaitVerdicts(standby, "devices chosen: 7; handed over: "+third)
	f.awaitResource(7, "a")
	require.NotContains(t, f.Node("a").Annotations[infiniband], first)
	require.Contains(t, f.Node("a").Annotations[infiniband], `"interface":"ib2"`)
}
