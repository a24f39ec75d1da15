package cleanup

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/services/planner/controllers/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// spy counts the requests that are not for policies.
type spy struct {
	next  http.RoundTripper
	count *atomic.Int32
}

func (s spy) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != "/apis/nodemuster.io/v1alpha1/cleanuppolicies" {
		s.count.Add(1)
	}
	return s.next.RoundTrip(request)
}

// follow runs a Controller whose queue nobody drains, until the test ends.
func follow(tb testing.TB, config *rest.Config) (*cleanup.Controller, *reconcile.Queue) {
	env := reconciletest.Env(tb, config)
	controller := cleanup.New(env, "")
	var running sync.WaitGroup
	running.Go(func() { controller.Run(tb.Context()) })
	tb.Cleanup(running.Wait)
	testenv.Eventually(tb, func(t *assert.CollectT) { assert.True(t, controller.Synced()) })
	return controller, env.Queue
}

func testPlan(t *testing.T, c *testenv.Cluster) {
	var requests atomic.Int32
	config := rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return spy{next, &requests} })
	controller, _ := follow(t, config)
	ctx := t.Context()
	f := newFixture(t, c)
	f.addBackend("lives")
	f.addBackend("typo")
	controller.SetNode(&pb.Node{Name: f.node("lives"), Uid: "uid"})
	controller.NodesListed()
	assert.Zero(t, requests.Load(), "with no policy, nothing else is watched")

	plan := func(prune bool, unsaved ...v1alpha1.Policy) (lines []string) {
		var got pb.PlanResponse
		require.NoError(t, controller.Preview(ctx, &preview.Unsaved{Others: unsaved, Prune: prune}, &got))
		for _, change := range got.GetCleanup().GetChanges() {
			line := fmt.Sprint(change.Step, " ", change.Object.GetName())
			if change.GetDue() != nil {
				line += fmt.Sprint(" in ", time.Until(change.GetDue().AsTime()).Round(time.Hour).Hours(), "h")
			}
			lines = append(lines, line)
		}
		for _, problem := range got.GetCleanup().GetProblems() {
			lines = append(lines, problem.Reason+" "+problem.Object.GetName())
		}
		return lines
	}
	assert.Equal(t, []string{"Bind lives", "Unbound typo"}, plan(true, f.policyWith("dryRun: true")))
	assert.Equal(t, []string{"Invalid "}, plan(true, f.policyWith("nodeName: object.(")))
	assert.Equal(t, []string{"UnknownKind "}, plan(true, f.policyWith("target: {kind: Other}")))
	assert.Empty(t, f.backends.Get("lives").GetAnnotations())

	r := newRequest(newFixture(t, c), "")
	r.backends.Patch("a", "metadata: {labels: {nodemuster.io/state: Stale}}")
	r.addPod("worker", "a", "a", corev1.PodFailed, "")
	testenv.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"Delete a in 24h", "Reap worker"}, plan(false))
		assert.Equal(t, []string{"Clear a"}, plan(true))
	})
	assert.Equal(t, []string{"Delete a in 2h", "Reap worker"}, plan(false, r.policyWith("gracePeriod: 2h")))
	assert.Empty(t, plan(false, r.policyWith("mode: Disabled")))
}
