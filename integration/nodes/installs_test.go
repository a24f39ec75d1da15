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
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/leader"
)

func waitingFor(namespace string) string {
	return fmt.Sprintf("nodemuster_waiting_for_install{other_namespace=%q} 1", namespace)
}

// startSecondInstall starts a planner and an executor in a new namespace, once the fixture's planner leads.
func (f *fixture) startSecondInstall(namespace string) *testenv.Service {
	f.AwaitMetric(f.planner, "nodemuster_leader 1")
	newElection(f.t, namespace)
	second, _ := f.StartServices("--warm-up=0", "--namespace="+namespace)
	f.AwaitMetric(second, waitingFor("default"))
	return second
}

func TestASecondInstallWaitsAndSaysWhy(t *testing.T) {
	f := newFixture(t)
	second := f.startSecondInstall("waits")
	require.Regexp(t, `not dispatching, because another install holds its Lease.*"otherNamespace":"default"`, second.Log())

	nodes := numbered(20)
	f.CreateNodes(withNetwork("True"), nodes...)
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 5")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 20, Converged: 20})
	f.setNetwork("False", nodes...)
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 20, Converged: 5, Held: 15})
	require.Len(t, f.tainted(), 5)
	require.NotContains(t, second.Log(), "took the Lease")
	require.Empty(t, f.Kubectl("get", "leases", "--namespace=waits", "--output=name"))

	_, err := f.Exec(t.Context(), "", testenv.Binary("muster"), "release")
	require.ErrorContains(t, err, "a planner is running in the namespace default")
}

func TestASecondInstallTakesOverWithTheFirstOnesClosings(t *testing.T) {
	f := newFixture(t)
	second := f.startSecondInstall("inherits")
	f.CreateNodes(withNetwork("True"), "a", "b")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 1")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 2})
	f.catchUp()

	require.NoError(t, f.executor.Pause())
	f.setNetwork("False", "a")
	f.Kubectl("wait", "lease/"+kube.LeaseName, `--for=jsonpath={.metadata.annotations.nodemuster\.io/closings}`)
	require.NoError(t, f.planner.Stop())
	f.Kubectl("delete", "lease", kube.LeaseName) // As deleting the first install's namespace would.
	f.setNetwork("True", "a")
	f.setNetwork("False", "b")

	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 1, Held: 1})
	require.Empty(t, f.tainted())
	metrics, err := second.Metrics(t.Context())
	require.NoError(t, err)
	require.NotContains(t, metrics, waitingFor("default"))
}

func TestALeaderThatWasPausedYieldsToTheInstallThatTookOver(t *testing.T) {
	f := newFixture(t)
	second := f.startSecondInstall("takes-over")
	f.CreateNodes(withNetwork("True"), "a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.catchUp()
	before := len(f.planner.Log())

	require.NoError(t, f.planner.Pause())
	f.AwaitMetric(second, "nodemuster_leader 1")
	require.NoError(t, f.planner.Resume())
	f.setNetwork("False", "a")
	f.AwaitMetric(f.planner, waitingFor("takes-over"))
	f.AwaitMetric(f.planner, "nodemuster_leader 0")
	require.Contains(t, f.planner.Log()[before:], "stopped dispatching")
	f.AwaitTaint(gateKey, true, "a")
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
	testenv.Eventually(t, func(t *assert.CollectT) {
		require.Contains(t, []string{*elections[0].lease(t).Spec.HolderIdentity, *elections[1].lease(t).Spec.HolderIdentity}, "")
	})
	require.LessOrEqual(t, leaders.Load(), int32(1))
}
