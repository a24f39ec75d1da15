// Package nodes tests label rules, pools and gates with the real binaries on a real API server.
package nodes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

var (
	shared *testenv.Cluster
	leases = coordinationv1.SchemeGroupVersion.WithResource("leases")
)

func TestMain(m *testing.M) {
	testenv.Main(m, func(t testenv.T) { shared = testenv.Start(t) })
}

// fixture is an executor, a planner and simulated probes, on a cluster with no nodes and no policies.
type fixture struct {
	*testenv.Cluster

	t                 *testing.T
	executor, planner *testenv.Service
	probes            *simulate.Fleet
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Cluster: shared.For(t), t: t}
	for _, resource := range []testenv.Resource{
		f.Policies(v1alpha1.KindLabelRule), f.Policies(v1alpha1.KindDevicePool), f.Policies(v1alpha1.KindReadinessRule),
		f.Core("nodes", ""), f.Core("events", "default"), f.Resource(leases, "default"),
	} {
		resource.DeleteAllOnCleanup()
	}
	f.planner, f.executor = f.StartServices("--warm-up=0")
	require.NoError(t, f.planner.WaitReady(t.Context()))
	f.probes = testenv.SimulateProbes(t, f.planner.Address, testenv.Insecure)
	return f
}

// gpuServer returns the inventory of a synthetic GPU server after the given faults.
func gpuServer(t *testing.T, faults ...func(*sysfstest.Tree) error) *pb.Inventory {
	return testenv.Inventory(t, sysfstest.GPUServer(), faults...)
}

func (f *fixture) report(inventory *pb.Inventory, names ...string) {
	for _, name := range names {
		require.NoError(f.t, f.probes.Set(name, simulate.ForNode(inventory, name)))
	}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("node-%03d", i))
	}
	return names
}

// awaitStatus waits for a status of the rule's present generation that passes a check, and returns it.
func (f *fixture) awaitStatus(kind v1alpha1.Kind, name string, check func(*assert.CollectT, v1alpha1.ReadinessRuleStatus)) v1alpha1.ReadinessRuleStatus {
	f.t.Helper()
	return testenv.AwaitPolicy(f.Policies(kind), name, func(t *assert.CollectT, rule *v1alpha1.ReadinessRule) { check(t, rule.Status) }).Status
}

func (f *fixture) awaitCounts(kind v1alpha1.Kind, name string, want v1alpha1.NodeCounts) v1alpha1.ReadinessRuleStatus {
	f.t.Helper()
	return f.awaitStatus(kind, name, func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) { assert.Equal(t, want, status.Nodes) })
}

func requireCondition(t *testing.T, status v1alpha1.ReadinessRuleStatus, name string, truth metav1.ConditionStatus, reason, message string) {
	t.Helper()
	condition := meta.FindStatusCondition(status.Conditions, name)
	require.NotNil(t, condition)
	require.Equal(t, []string{string(truth), reason}, []string{string(condition.Status), condition.Reason}, condition.Message)
	require.Contains(t, condition.Message, message)
}

func (f *fixture) catchUp() {
	f.t.Helper()
	f.CatchUp(f.planner)
}
