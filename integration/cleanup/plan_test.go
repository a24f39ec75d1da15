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

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/cluster/clustertest"
	"github.com/nodemuster/nodemuster/services/planner/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/events"
	"github.com/nodemuster/nodemuster/services/policy"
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
func follow(tb testing.TB, config *rest.Config) (*cleanup.Controller, *dispatch.Queue) {
	queue := dispatch.NewQueue(dispatch.DefaultWindow)
	controller, err := cleanup.New(cleanup.Config{Cluster: config, Queue: queue, Events: events.NewRecorder(queue, func() bool { return false })})
	require.NoError(tb, err)
	var running sync.WaitGroup
	running.Go(func() { controller.Run(tb.Context()) })
	tb.Cleanup(running.Wait)
	clustertest.Eventually(tb, func(t *assert.CollectT) { assert.True(t, controller.Synced()) })
	return controller, queue
}

func testPlan(t *testing.T, c *clustertest.Cluster) {
	var requests atomic.Int32
	config := rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return spy{next, &requests} })
	controller, _ := follow(t, config)
	ctx := t.Context()
	_, err := controller.Plan(ctx, nil, false)
	require.ErrorIs(t, err, cleanup.ErrNotSynced)
	s := newSite(t, c)
	s.addBackend("lives")
	s.addBackend("typo")
	controller.SetNode(&pb.Node{Name: s.node("lives"), Uid: "uid"})
	controller.NodesSynced()
	assert.Zero(t, requests.Load(), "with no policy, nothing else is watched")

	plan := func(prune bool, unsaved ...*policy.CleanupPolicy) (lines []string) {
		got, err := controller.Plan(ctx, unsaved, prune)
		require.NoError(t, err)
		for _, change := range got.Changes {
			line := fmt.Sprint(change.Step, " ", change.Object.GetName())
			if !change.At.IsZero() {
				line += fmt.Sprint(" in ", time.Until(change.At).Round(time.Hour).Hours(), "h")
			}
			lines = append(lines, line)
		}
		for _, problem := range got.Problems {
			lines = append(lines, problem.Reason+" "+problem.Object.GetName())
		}
		return lines
	}
	assert.Equal(t, []string{"Bind lives", "Unbound typo"}, plan(true, s.policyWith("dryRun: true")))
	assert.Equal(t, []string{"Invalid "}, plan(true, s.policyWith("nodeName: object.(")))
	assert.Equal(t, []string{"UnknownKind "}, plan(true, s.policyWith("target: {kind: Other}")))
	assert.Empty(t, s.get(s.backends, "lives").GetAnnotations())

	r := newRequest(newSite(t, c), "")
	r.patch(r.backends, "a", "metadata: {labels: {nodemuster.io/state: Stale}}")
	r.addPod("worker", "a", "a", corev1.PodFailed, "")
	clustertest.Eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"Delete a in 24h", "Reap worker"}, plan(false))
		assert.Equal(t, []string{"Clear a"}, plan(true))
	})
	assert.Equal(t, []string{"Delete a in 2h", "Reap worker"}, plan(false, r.policyWith("gracePeriod: 2h")))
	assert.Empty(t, plan(false, r.policyWith("mode: Disabled")))
}
