// Package health tests faults, their acceptance and the hand-over to a repairer, with the real binaries on a real API
// server.
package health

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// healthKey is the taint of gate-health.yaml.
const healthKey = "readiness.k8s.io/health"

var (
	shared *testenv.Cluster
	gpu    = sysfstest.GPUAddress(3)
)

func TestMain(m *testing.M) {
	testenv.Main(m, func(t testenv.T) { shared = testenv.Start(t) })
}

// fixture is an executor and a planner, on a cluster with no nodes and no policies.
type fixture struct {
	*testenv.Cluster

	t                 *testing.T
	executor, planner *testenv.Service
	gates             testenv.Resource
	simulated         *simulate.Fleet
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Cluster: shared.For(t), t: t}
	f.gates = f.Policies(v1alpha1.KindReadinessRule)
	leases := f.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases"), "default")
	for _, resource := range []testenv.Resource{f.gates, f.Policies(v1alpha1.KindLabelRule), f.Core("nodes", ""), leases} {
		resource.DeleteAllOnCleanup()
	}
	f.planner, f.executor = f.StartServices("--warm-up=0")
	require.NoError(t, f.planner.WaitReady(t.Context()))
	f.simulated = testenv.SimulateProbes(t, f.planner.Address, testenv.Insecure)
	return f
}

// machine returns the Node of the machine with a serial number, in its first boot.
func machine(serial string) corev1.Node {
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"serial": serial}},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: "uuid-" + serial, MachineID: "id-" + serial, BootID: "first-" + serial}},
	}
}

// whole and withDeadGPU return a GPU server's inventory.
func whole(t *testing.T) *pb.Inventory { return testenv.Inventory(t, sysfstest.GPUServer()) }

func withDeadGPU(t *testing.T) *pb.Inventory {
	return testenv.Inventory(t, sysfstest.GPUServer(), func(tree *sysfstest.Tree) error { return tree.FallOffBus(gpu) })
}

// join registers a machine under each name, and has a simulated probe report for it.
func (f *fixture) join(inventory *pb.Inventory, names ...string) {
	for _, name := range names {
		f.CreateNodes(machine(name), name)
	}
	f.report(inventory, names...)
}

func (f *fixture) report(inventory *pb.Inventory, names ...string) {
	for _, name := range names {
		require.NoError(f.t, f.simulated.Set(name, simulate.ForNode(inventory, name)))
	}
}

// restartPlanner stops the planner in good order, so that the next need not wait for its Lease to run out.
func (f *fixture) restartPlanner() {
	f.t.Helper()
	require.NoError(f.t, f.planner.Stop())
	require.NoError(f.t, f.planner.Restart(f.t.Context()))
	require.NoError(f.t, f.planner.WaitReady(f.t.Context()))
}

func (f *fixture) ask(args ...string) string {
	f.t.Helper()
	return f.Muster(append([]string{"--insecure", "--planner", f.planner.Address}, args...)...)
}

// awaitExplain waits until `muster explain` matches every pattern, and returns what it printed.
func (f *fixture) awaitExplain(name string, patterns ...string) (output string) {
	f.t.Helper()
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		var err error
		output, err = f.Exec(f.t.Context(), "", testenv.Binary("muster"), "--insecure", "--planner", f.planner.Address, "explain", name)
		require.NoError(t, err)
		for _, pattern := range patterns {
			require.Regexp(t, pattern, output)
		}
	})
	return output
}

// awaitOpen waits until each node's record has its devices, and the node lacks a taint. A gate that is newer than a node
// writes nothing else to show that the node has passed.
func (f *fixture) awaitOpen(key string, names ...string) {
	f.t.Helper()
	f.AwaitNodes(fmt.Sprint("a baseline, and no taint ", key), func(node *corev1.Node) bool {
		record, err := ownership.ParseRecord(node.Annotations[ownership.RecordAnnotation])
		return err == nil && !record.Baseline.IsZero() && !testenv.HasTaint(node, key)
	}, names...)
}

// accept runs `muster accept`, and waits until the node's record shows that the planner has acted on it.
func (f *fixture) accept(name string) {
	f.t.Helper()
	f.Muster("accept", name)
	f.AwaitNodes("the acceptance in its record", func(node *corev1.Node) bool {
		record, err := ownership.ParseRecord(node.Annotations[ownership.RecordAnnotation])
		return err == nil && string(record.Accepted) == node.Annotations[ownership.AcceptedAnnotation]
	}, name)
}

// requireSteady fails unless a node has a taint, or lacks it, throughout an action and until the planner has caught up.
func (f *fixture) requireSteady(name, key string, tainted bool, action func()) {
	f.t.Helper()
	history := f.RecordNode(name)
	action()
	f.CatchUp(f.planner)
	for _, version := range history() {
		require.Equal(f.t, tainted, testenv.HasTaint(version, key), "the taint %s, with the annotations %v", key, version.Annotations)
	}
}
