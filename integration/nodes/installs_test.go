package nodes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/nodemuster/nodemuster/integration/cluster"
	"github.com/nodemuster/nodemuster/integration/cluster/clustertest"
	"github.com/nodemuster/nodemuster/services/planner/lease"
	"github.com/nodemuster/nodemuster/services/policy"
)

func waitingFor(namespace string) string {
	return fmt.Sprintf("nodemuster_waiting_for_install{other_namespace=%q} 1", namespace)
}

// startSecondInstall starts a planner and an executor in a new namespace, once the rig's planner leads.
func (r *rig) startSecondInstall(namespace string) *cluster.Service {
	r.awaitMetric(r.planner, "nodemuster_leader 1")
	newElection(r.t, namespace)
	second := clustertest.Use(r.t, shared).StartPlanner("--executor="+r.StartExecutor().Address, "--warm-up=0", "--namespace="+namespace)
	r.awaitMetric(second, waitingFor("default"))
	return second
}

func TestASecondInstallWaitsAndSaysWhy(t *testing.T) {
	r := newRig(t)
	second := r.startSecondInstall("waits")
	require.Regexp(t, `not dispatching, because another install holds its Lease.*"otherNamespace":"default"`, second.Log())

	nodes := numbered(20)
	r.create(withNetwork("True"), nodes...)
	r.policy(policy.KindReadinessRule, "network", netGate+", maxUnavailable: 5")
	r.awaitCounts(policy.KindReadinessRule, "network", policy.NodeCounts{Selected: 20, Converged: 20})
	r.setNetwork("False", nodes...)
	r.awaitCounts(policy.KindReadinessRule, "network", policy.NodeCounts{Selected: 20, Converged: 5, Held: 15})
	require.Len(t, r.tainted(), 5)
	require.NotContains(t, second.Log(), "took the Lease")
	require.Empty(t, r.Kubectl("get", "leases", "--namespace=waits", "--output=name"))

	_, err := r.Cluster.Cluster.Muster(t.Context(), "release")
	require.ErrorContains(t, err, "a planner is running in the namespace default")
}

func TestASecondInstallTakesOverWithTheFirstOnesClosings(t *testing.T) {
	r := newRig(t)
	second := r.startSecondInstall("inherits")
	r.create(withNetwork("True"), "a", "b")
	r.policy(policy.KindReadinessRule, "network", netGate+", maxUnavailable: 1")
	r.awaitCounts(policy.KindReadinessRule, "network", policy.NodeCounts{Selected: 2, Converged: 2})
	r.catchUp()

	require.NoError(t, r.executor.Pause())
	r.setNetwork("False", "a")
	r.Kubectl("wait", "lease/"+lease.Name, `--for=jsonpath={.metadata.annotations.nodemuster\.io/closings}`)
	require.NoError(t, r.planner.Stop())
	r.Kubectl("delete", "lease", lease.Name) // As deleting the first install's namespace would.
	r.setNetwork("True", "a")
	r.setNetwork("False", "b")

	r.awaitCounts(policy.KindReadinessRule, "network", policy.NodeCounts{Selected: 2, Converged: 1, Held: 1})
	require.Empty(t, r.tainted())
	metrics, err := second.Metrics(t.Context())
	require.NoError(t, err)
	require.NotContains(t, metrics, waitingFor("default"))
}

func TestALeaderThatWasPausedYieldsToTheInstallThatTookOver(t *testing.T) {
	r := newRig(t)
	second := r.startSecondInstall("takes-over")
	r.create(withNetwork("True"), "a")
	r.policy(policy.KindReadinessRule, "network", netGate)
	r.awaitCounts(policy.KindReadinessRule, "network", policy.NodeCounts{Selected: 1, Converged: 1})
	r.catchUp()
	before := len(r.planner.Log())

	require.NoError(t, r.planner.Pause())
	r.awaitMetric(second, "nodemuster_leader 1")
	require.NoError(t, r.planner.Resume())
	r.setNetwork("False", "a")
	r.awaitMetric(r.planner, waitingFor("takes-over"))
	r.awaitMetric(r.planner, "nodemuster_leader 0")
	require.Contains(t, r.planner.Log()[before:], "stopped dispatching")
	r.awaitTaint(gateKey, true, "a")
}

// racingLeases hides every change from the watch, and holds each install's create until all have sent theirs.
type racingLeases struct {
	coordinationclient.LeaseInterface

	creates *sync.WaitGroup
}

type racingClient struct {
	coordinationclient.LeasesGetter

	creates *sync.WaitGroup
}

func (c racingClient) Leases(namespace string) coordinationclient.LeaseInterface {
	return racingLeases{c.LeasesGetter.Leases(namespace), c.creates}
}

func (racingLeases) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewFake(), nil
}

func (l racingLeases) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	l.creates.Done()
	l.creates.Wait()
	return l.LeaseInterface.Create(context.WithoutCancel(ctx), lease, options)
}

func TestOfTwoInstallsThatTakeTheirLeasesTogetherOneGivesItUpWithoutLeading(t *testing.T) {
	var creates, standing sync.WaitGroup
	var leaders atomic.Int32
	elections := []election{newElection(t, "left"), newElection(t, "right")}
	creates.Add(len(elections))
	t.Cleanup(standing.Wait)
	for _, e := range elections {
		candidate := lease.Candidate{
			Leases: racingClient{e.Client.CoordinationV1(), &creates}, Namespace: e.namespace, Identity: "planner", WaitingFor: func([]string) {},
		}
		standing.Go(func() {
			assert.NoError(t, candidate.Run(t.Context(), func(*lease.Term) { leaders.Add(1); <-t.Context().Done() }))
		})
	}
	clustertest.Eventually(t, func(t *assert.CollectT) {
		require.Contains(t, []string{*elections[0].lease(t).Spec.HolderIdentity, *elections[1].lease(t).Spec.HolderIdentity}, "")
	})
	require.LessOrEqual(t, leaders.Load(), int32(1))
}
