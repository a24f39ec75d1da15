package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func (r *rig) awaitMetric(service *testenv.Service, line string) {
	r.t.Helper()
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		metrics, err := service.Metrics(r.t.Context())
		require.NoError(t, err)
		require.Contains(t, metrics, "\n"+line+"\n")
	})
}

func TestOnlyTheLeaseHolderDispatches(t *testing.T) {
	r := newRig(t)
	r.awaitMetric(r.planner, "nodemuster_leader 1")
	standby := r.StartPlanner("--executor=" + r.executor.Address)
	r.create(withNetwork("False"), "a")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.awaitTaint(gateKey, true, "a")
	r.awaitMetric(standby, `nodemuster_rule_nodes{kind="ReadinessRule",rule="network",state="converged"} 1`)
	require.NotContains(t, standby.Log(), "changed a node")

	require.NoError(t, r.planner.Stop())
	lease, err := r.Client.CoordinationV1().Leases("default").Get(t.Context(), "nodemuster-planner", metav1.GetOptions{})
	require.NoError(t, err)
	require.NotContains(t, *lease.Spec.HolderIdentity, r.planner.Address, "a graceful stop must hand the Lease over")
	r.setNetwork("True", "a")
	r.awaitTaint(gateKey, false, "a")

	r.Kubectl("patch", "lease", "nodemuster-planner", "--type=merge", "-p", `{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`)
	r.awaitMetric(standby, "nodemuster_leader 0")
	r.setNetwork("False", "a")
	r.awaitMetric(standby, `nodemuster_rule_nodes{kind="ReadinessRule",rule="network",state="pending"} 1`)
	require.Empty(t, r.tainted())

	r.Kubectl("delete", "lease", "nodemuster-planner")
	r.awaitTaint(gateKey, true, "a")
}

func TestAPlannerWithNoExecutorTakesNoLease(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.planner.Stop())
	r.Kubectl("delete", "lease", "nodemuster-planner", "--ignore-not-found")
	r.create(withNetwork("False"), "a")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.awaitMetric(r.StartPlanner(), `nodemuster_rule_nodes{kind="ReadinessRule",rule="network",state="pending"} 1`)
	require.Empty(t, r.Kubectl("get", "leases", "-o", "name"))
	require.Empty(t, r.tainted())
}

func TestASuccessorKeepsTheSlotOfAClosingWithNoAnswer(t *testing.T) {
	r := newRig(t)
	r.create(withNetwork("True"), "a", "b")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 1")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 2})
	r.catchUp()

	require.NoError(t, r.executor.Pause())
	r.setNetwork("False", "a")
	clustertest.Eventually(t, func(t *assert.CollectT) {
		lease, err := r.Client.CoordinationV1().Leases("default").Get(r.t.Context(), "nodemuster-planner", metav1.GetOptions{})
		require.NoError(t, err)
		require.JSONEq(t, `[{"rule": "ReadinessRule/network", "node": "a"}]`, lease.Annotations["nodemuster.io/closings"])
	})
	require.NoError(t, r.planner.Stop())
	r.setNetwork("True", "a")
	r.setNetwork("False", "b")

	r.StartPlanner("--executor="+r.StartExecutor().Address, "--warm-up=0")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 1, Held: 1})
	require.Empty(t, r.tainted())
}
