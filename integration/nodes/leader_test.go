package nodes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestOnlyTheLeaseHolderDispatches(t *testing.T) {
	f := newFixture(t)
	f.AwaitMetric(f.planner, "nodemuster_leader 1")
	standby := f.StartPlanner("--executor=" + f.executor.Address)
	f.CreateNodes(withNetwork("False"), "a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	f.AwaitTaint(gateKey, true, "a")
	f.AwaitMetric(standby, `nodemuster_rule_nodes{kind="ReadinessRule",rule="network",state="converged"} 1`)
	require.NotContains(t, standby.Log(), "changed a node")

	require.NoError(t, f.planner.Stop())
	lease, err := f.Client.CoordinationV1().Leases("default").Get(t.Context(), "nodemuster-planner", metav1.GetOptions{})
	require.NoError(t, err)
	require.NotContains(t, *lease.Spec.HolderIdentity, f.planner.Address, "a graceful stop must hand the Lease over")
	f.setNetwork("True", "a")
	f.AwaitTaint(gateKey, false, "a")

	f.Kubectl("patch", "lease", "nodemuster-planner", "--type=merge", "-p", `{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`)
	f.AwaitMetric(standby, "nodemuster_leader 0")
	f.setNetwork("False", "a")
	f.AwaitMetric(standby, `nodemuster_rule_nodes{kind="ReadinessRule",rule="network",state="pending"} 1`)
	require.Empty(t, f.tainted())

	f.Kubectl("delete", "lease", "nodemuster-planner")
	f.AwaitTaint(gateKey, true, "a")
}

// recordingProxy forwards a planner's requests to the API server. It returns a kubeconfig that points at
// the proxy, and a function that lists the requests so far that were not reads.
func (f *fixture) recordingProxy() (kubeconfig string, writes func() []string) {
	target, err := url.Parse(f.Config.Host)
	require.NoError(f.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(f.Config)
	require.NoError(f.t, err)

	var mu sync.Mutex
	var recorded []string
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet {
			mu.Lock()
			recorded = append(recorded, request.Method+" "+request.URL.Path)
			mu.Unlock()
		}
		proxy.ServeHTTP(response, request)
	}))
	f.t.Cleanup(server.Close)
	kubeconfig = f.WriteFile("kubeconfig-*", fmt.Sprintf(
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL))
	return kubeconfig, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(recorded)
	}
}

func TestAPlannerWithNoExecutorWritesNothingAndLetsAnotherLead(t *testing.T) {
	const state = `nodemuster_rule_nodes{kind="ReadinessRule",rule="network",state=%q} 1`
	f := newFixture(t)
	require.NoError(t, f.planner.Stop())
	f.Kubectl("delete", "lease", "nodemuster-planner", "--ignore-not-found")
	f.CreateNodes(withNetwork("False"), "a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	kubeconfig, writes := f.recordingProxy()
	readOnly := f.StartPlanner("--kubeconfig=" + kubeconfig)
	f.AwaitMetric(readOnly, fmt.Sprintf(state, "pending"))
	require.Empty(t, f.Kubectl("get", "leases", "-o", "name"))

	// A planner that has an executor starts later, and must still get the Lease.
	require.NoError(t, f.planner.Start())
	f.AwaitMetric(f.planner, "nodemuster_leader 1")
	f.AwaitMetric(readOnly, fmt.Sprintf(state, "converged"))

	// The leader releases the Lease as it stops. There is work to do again, and nobody else to do it.
	require.NoError(t, f.planner.Stop())
	f.setNetwork("True", "a")
	f.AwaitMetric(readOnly, fmt.Sprintf(state, "pending"))
	require.NoError(t, readOnly.Stop())
	require.Empty(t, writes())
}

func TestASuccessorKeepsTheSlotOfAClosingWithNoAnswer(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(withNetwork("True"), "a", "b")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 1")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 2})
	f.catchUp()

	require.NoError(t, f.executor.Pause())
	f.setNetwork("False", "a")
	testenv.Eventually(t, func(t *assert.CollectT) {
		lease, err := f.Client.CoordinationV1().Leases("default").Get(f.t.Context(), "nodemuster-planner", metav1.GetOptions{})
		require.NoError(t, err)
		require.JSONEq(t, `[{"rule": "ReadinessRule/network", "node": "a"}]`, lease.Annotations["nodemuster.io/closings"])
	})
	require.NoError(t, f.planner.Stop())
	f.setNetwork("True", "a")
	f.setNetwork("False", "b")

	f.StartServices("--warm-up=0")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 2, Converged: 1, Held: 1})
	require.Empty(t, f.tainted())
}
