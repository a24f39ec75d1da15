package mistakes

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABlindProbeReleaseStripsOnlyTheFirstNodes(t *testing.T) {
	f := newFixture(t, labels, pool, gate)
	f.blindProbes(f.names...)
	f.awaitHold(labels, fleetSize-maxRemovals)
	f.awaitHold(pool, fleetSize-maxRemovals)
	f.awaitCap(maxNoSchedule, fleetSize-maxNoSchedule)
	f.awaitMetric("nodemuster_nodes_missing_devices %d", fleetSize)
	f.awaitMetric("nodemuster_missing_devices %d", fleetSize*(8+9+4)) // GPUs, NICs and NVSwitches
	require.Equal(t, f.names[:maxRemovals], f.nodesThat(lackLabels))
	require.Equal(t, f.names[:maxRemovals], f.nodesThat(lackPool))
	require.Len(t, f.nodesThat(areClosed), maxNoSchedule)

	// The last node to be rolled back keeps its keys, although it is then the only one that is due a removal.
	last := f.names[fleetSize-1]
	f.report(healthy, f.names[:fleetSize-1]...)
	f.awaitHold(labels, 1)
	require.False(t, lackLabels(f.Node(last)) || lackPool(f.Node(last)))

	f.report(healthy, last)
	f.awaitConverged(labels, pool, gate)
	f.awaitMetric("nodemuster_missing_devices 0")
	require.Empty(t, f.nodesThat(lackLabels))
	require.Empty(t, f.nodesThat(lackPool))
	require.Empty(t, f.nodesThat(areClosed))
}

func TestProbesThatGoBlindWhileNoPlannerRunsStripNoNode(t *testing.T) {
	f := newFixture(t, labels, pool)
	f.restartPlanner(func() { f.report(noDevices, f.names...) })
	f.awaitHold(labels, fleetSize)
	f.awaitHold(pool, fleetSize)
	require.Empty(t, f.nodesThat(lackLabels))
	require.Empty(t, f.nodesThat(lackPool))
}

func TestANewLeaderCountsTheRemovalsOfTheLast(t *testing.T) {
	f := newFixture(t, labels)
	f.blindProbes(f.names[:maxRemovals]...)
	f.awaitConverged(labels)
	f.restartPlanner()

	f.report(noDevices, f.names[maxRemovals])
	f.awaitHold(labels, 1)
	require.Equal(t, f.names[:maxRemovals], f.nodesThat(lackLabels))
}
