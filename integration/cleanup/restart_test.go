package cleanup

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func testRestarts(t *testing.T, c *clustertest.Cluster) {
	s, executor := newSite(t, c), c.StartExecutor()
	with := func(value string, test func(*testenv.Service)) {
		t.Setenv("CLEANUP_REMOVED_NODES", value)
		planner := c.StartPlanner("--executor=" + executor.Address)
		test(planner)
		require.NoError(t, planner.Stop())
	}
	s.pin("early", "late", "stays")
	s.addPolicy("maxMissingNodes: 2")

	var mark *ownership.Binding
	with("", func(*testenv.Service) {
		s.awaitBound("early", "late", "stays")
		s.removeNode("early")
		mark = s.awaitRecord(s.backends, "early", true)
	})
	s.removeNode("late")
	with("Auto", func(planner *testenv.Service) {
		s.awaitRecord(s.backends, "late", true)
		s.awaitCounts(counts{Bound: 1, Stale: 2})
		assert.Equal(t, mark, s.awaitRecord(s.backends, "early", true))
		metrics, err := planner.Metrics(t.Context())
		require.NoError(t, err)
		assert.Contains(t, metrics, `nodemuster_cleanup_targets{policy="`+s.name+`",state="stale"} 2`)

		before := c.Requests()
		time.Sleep(2500 * time.Millisecond) // Longer than a status's rest, and than any retry.
		for request, count := range c.Requests().Since(before) {
			resource, _, _ := strings.Cut(request.Resource, "/")
			if request.Verb != "WATCH" && slices.Contains([]string{"backends", "nodes", "pods", "cleanuppolicies"}, resource) {
				assert.Zero(t, count, "%v during a grace period", request)
			}
		}
	})

	s.editPolicy("mode: Immediate")
	with(" FALSE ", func(*testenv.Service) { s.awaitCondition("Ready", "True Disabled") })
	with("yes", func(planner *testenv.Service) {
		const complaint = "and must be auto, true or false"
		s.awaitCondition("Ready", `False InvalidCleanupSetting: all cleanup is off: --cleanup-removed-nodes ($CLEANUP_REMOVED_NODES) is "yes", `+complaint)
		assert.Contains(t, planner.Log(), complaint)
	})
	s.assertAlive(s.backends, "early", "late")

	s.editPolicy("mode: null")
	with("true", func(*testenv.Service) { s.awaitGone(s.backends, "early", "late") })
	s.assertAlive(s.backends, "stays")
}
