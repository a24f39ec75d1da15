package cleanup

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func testRestarts(t *testing.T, c *testenv.Cluster) {
	f, executor := newFixture(t, c), c.StartExecutor()
	with := func(value string, test func(*testenv.Service)) {
		t.Setenv("CLEANUP_REMOVED_NODES", value)
		planner := c.StartPlanner("--executor=" + executor.Address)
		test(planner)
		require.NoError(t, planner.Stop())
	}
	f.pin("early", "late", "stays")
	f.addPolicy("maxMissingNodes: 2")

	var mark *ownership.Binding
	with("", func(*testenv.Service) {
		f.awaitBound("early", "late", "stays")
		f.removeNode("early")
		mark = f.awaitRecord(f.backends, "early", true)
	})
	f.removeNode("late")
	with("Auto", func(planner *testenv.Service) {
		f.awaitRecord(f.backends, "late", true)
		f.awaitCounts(counts{Bound: 1, Stale: 2})
		assert.Equal(t, mark, f.awaitRecord(f.backends, "early", true))
		metrics, err := planner.Metrics(t.Context())
		require.NoError(t, err)
		assert.Contains(t, metrics, `nodemuster_cleanup_targets{policy="`+f.name+`",state="stale"} 2`)

		before := c.Requests()
		time.Sleep(2500 * time.Millisecond) // Longer than a status's rest, and than any retry.
		for request, count := range c.Requests().Since(before) {
			resource, _, _ := strings.Cut(request.Resource, "/")
			if request.Verb != "WATCH" && slices.Contains([]string{"backends", "nodes", "pods", "cleanuppolicies"}, resource) {
				assert.Zero(t, count, "%v during a grace period", request)
			}
		}
	})

	f.editPolicy("mode: Immediate")
	with(" FALSE ", func(*testenv.Service) { f.awaitCondition("Ready", "True Disabled") })
	with("yes", func(planner *testenv.Service) {
		const complaint = "and must be auto, true or false"
		f.awaitCondition("Ready", `False InvalidCleanupSetting: all cleanup is off: --cleanup-removed-nodes ($CLEANUP_REMOVED_NODES) is "yes", `+complaint)
		assert.Contains(t, planner.Log(), complaint)
	})
	f.assertAlive(f.backends, "early", "late")

	f.editPolicy("mode: null")
	with("true", func(*testenv.Service) { f.backends.AwaitGone("early", "late") })
	f.assertAlive(f.backends, "stays")
}
