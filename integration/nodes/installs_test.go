package nodes

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/leader"
)

func waitingFor(namespace string) string {
	return fmt.Sprintf("nodemuster_waiting_for_install{other_namespace=%q} 1", namespace)
}

// startSecondInstall starts a planner and an executor in a new namespace, once the rig's planner leads.
func (r *rig) startSecondInstall(namespace string) *testenv.Service {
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
	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 5")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 20, Converged: 20})
	r.setNetwork("False", nodes...)
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 20, Converged: 5, Held: 15})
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
	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 1")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 2})
	r.catchUp()

	require.NoError(t, r.executor.Pause())
	r.setNetwork("False", "a")
	r.Kubectl("wait", "lease/"+kube.LeaseName, `--for=jsonpath={.metadata.annotations.nodemuster\.io/closings}`)
	require.NoError(t, r.planner.Stop())
	r.Kubectl("delete", "lease", kube.LeaseName) // As deleting the first install's namespace would.
	r.setNetwork("True", "a")
	r.setNetwork("False", "b")

	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 1, Held: 1})
	require.Empty(t, r.tainted())
	metrics, err := second.Metrics(t.Context())
	require.NoError(t, err)
	require.NotContains(t, metrics, waitingFor("default"))
}

func TestALeaderThatWasPausedYieldsToTheInstallThatTookOver(t *testing.T) {
	r := newRig(t)
	second := r.startSecondInstall("takes-over")
	r.create(withNetwork("True"), "a")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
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

// racing holds each request that creates a Lease until all the installs have made theirs.
// It shows nothing on a watch, so that only the live check can find the other install.
type racing struct {
	next    http.RoundTripper
	creates *sync.WaitGroup
}

func (r racing) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("watch") {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	if request.Method == http.MethodPost {
		r.creates.Done()
		r.creates.Wait()
		request = request.WithContext(context.WithoutCancel(request.Context()))
	}
	return r.next.RoundTrip(request)
}

func TestOfTwoInstallsThatTakeTheirLeasesTogetherOneGivesItUpWithoutLeading(t *testing.T) {
	var creates, standing sync.WaitGroup
	var leaders atomic.Int32
	elections := []election{newElection(t, "left"), newElection(t, "right")}
	creates.Add(len(elections))
	t.Cleanup(standing.Wait)
	config := rest.CopyConfig(shared.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return racing{next, &creates} })
	client, err := kube.NewClient(config)
	require.NoError(t, err)
	for _, e := range elections {
		candidate := leader.Candidate{Cluster: client, Namespace: e.namespace, Identity: "planner", WaitingFor: func([]string) {}}
		standing.Go(func() {
			assert.NoError(t, candidate.Run(t.Context(), func(*leader.Term) { leaders.Add(1); <-t.Context().Done() }))
		})
	}
	clustertest.Eventually(t, func(t *assert.CollectT) {
		require.Contains(t, []string{*elections[0].lease(t).Spec.HolderIdentity, *elections[1].lease(t).Spec.HolderIdentity}, "")
	})
	require.LessOrEqual(t, leaders.Load(), int32(1))
}
