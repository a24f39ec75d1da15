package cleanup

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func testApproval(t *testing.T, c *testenv.Cluster) {
	f, executor := newFixture(t, c), c.StartExecutor()
	planner := c.StartPlanner("--executor=" + executor.Address)
	lose := func(names ...string) {
		for _, name := range names {
			f.removeNode(name)
			f.awaitRecord(f.backends, name, true)
		}
	}
	f.addNode("cloud", "cloud", "aws:///zone/i-1")
	f.addBackend("cloud")
	f.pin("metal", "later", "last", "stays")
	f.addPod("worker", "metal", "metal", corev1.PodFailed, "")
	f.addPolicy("cloudGracePeriod: 1s, maxMissingNodes: 0")
	f.awaitBound("cloud", "metal", "later", "last", "stays")
	id := "CleanupPolicy/" + f.name

	lose("cloud", "metal")
	first := f.awaitCounts(counts{Bound: 3, Stale: 2, Held: 2}).Hold
	require.NotNil(t, first)
	f.awaitCondition("Degraded", "run `muster approve "+id+"` or raise spec.maxMissingNodes to 2")
	f.assertAlive(f.backends, "cloud")
	f.assertAlive(f.pods, "worker")

	require.NoError(t, planner.Stop())
	printed := f.Muster("approve", "cleanuppolicies/"+f.name)
	assert.Contains(t, printed, id+" is holding the deletion of 2 targets on 2 missing nodes.\n")
	assert.Contains(t, printed, "  - delete Pod "+f.name+"/worker (node "+f.node("metal")+") at once\n")
	assert.Contains(t, printed, "  - delete Backend "+f.name+"/metal (node "+f.node("metal")+") at 20")
	assert.Contains(t, printed, "Approved "+id+" for 2 nodes.\n")

	planner = c.StartPlanner("--executor=" + executor.Address)
	f.backends.AwaitGone("cloud")
	f.pods.AwaitGone("worker")
	assert.Nil(t, f.awaitCounts(counts{Bound: 3, Stale: 1}).Hold)
	f.assertAlive(f.backends, "metal")
	assert.Contains(t, f.Muster("approve", id), "has nothing to approve")

	lose("later", "last")
	second := f.awaitCounts(counts{Bound: 1, Stale: 3, Held: 3}).Hold
	require.NotNil(t, second)
	assert.NotEqual(t, first.ID, second.ID)
	assert.Equal(t, first.Approval(), f.policies.Get(f.name).GetAnnotations()[v1alpha1.ApprovedAnnotation])
	f.awaitCondition("Degraded", "2 of 3 nodes are missing, besides 1 already approved, and maxMissingNodes (0) allows 0")
	f.Muster("approve", id)
	f.awaitCounts(counts{Bound: 1, Stale: 3})
	require.NoError(t, planner.Stop())
}
