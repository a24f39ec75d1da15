package mistakes

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATypoInAGateClosesHalfOfTheFleet(t *testing.T) {
	f := newFixture(t)
	f.apply(gate, checkTypo)
	f.awaitCap(maxNoSchedule, fleetSize-maxNoSchedule)
	f.awaitDegraded(gate, "maxUnavailable (50%, at least 3) is used up", "check none-missing failed")
	f.awaitMetric(`nodemuster_gate_closed_nodes{rule=%q} %d`, gate.name, maxNoSchedule)
	require.Len(t, f.nodesThat(areClosed), maxNoSchedule)
	require.Equal(t, []string{"20", "20"}, f.columns(gate, "CLOSED", "HELD"))

	f.apply(gate)
	f.awaitConverged(gate)
	require.Empty(t, f.nodesThat(areClosed))
}

func TestEditingAFailingGateToNoExecuteEvictsWithinItsCap(t *testing.T) {
	f := newFixture(t, gate)
	broken := f.names[:12]
	f.closeNodes(broken...)
	before := f.nodeVersions()

	// More nodes are closed than NoExecute allows, so the gate is over its cap and adds that effect nowhere.
	f.apply(gate, noExecute)
	f.awaitCap(maxNoExecute, len(broken))
	f.awaitDegraded(gate, "maxUnavailable (10%) is used up", "NoExecute is held by maxUnavailable")
	require.Equal(t, before, f.nodeVersions())

	f.report(healthy, broken[maxNoExecute:]...)
	f.AwaitNodes("NoExecute", areEvicted, broken[:maxNoExecute]...)
	f.awaitConverged(gate)
	require.Equal(t, broken[:maxNoExecute], f.nodesThat(areEvicted))
	require.Empty(t, f.nodesThat(areClosed))
}

func TestATypoInAGatesSelectorOpensNoFailingNode(t *testing.T) {
	f := newFixture(t, labels, gate)
	f.closeNodes(f.names[:brokenNodes]...)
	before := f.nodeVersions()

	f.apply(gate, addToSpec(`nodeSelector: {matchLabels: {example.com/gpu.present: "True"}}`))
	f.awaitHold(gate, brokenNodes)
	for _, name := range f.names[:brokenNodes] {
		require.True(t, areClosed(f.Node(name)), name)
	}

	f.apply(gate)
	f.awaitConverged(gate)
	require.Equal(t, before, f.nodeVersions())
}

// fillTheCap makes the gate evict, has every node fail it, and returns the nodes that get its slots.
func (f *fixture) fillTheCap() (evicted []string) {
	f.t.Helper()
	f.apply(gate, noExecute, checkTypo)
	f.awaitCap(maxNoExecute, fleetSize-maxNoExecute)
	evicted = f.nodesThat(areEvicted)
	require.Len(f.t, evicted, maxNoExecute)
	return evicted
}

func TestADeletedClosedNodeKeepsItsSlot(t *testing.T) {
	f := newFixture(t)
	for _, name := range f.fillTheCap() {
		f.Core("nodes", "").Delete(name)
	}
	requireSlotsKept := func() {
		f.awaitDegraded(gate, "36 of 36 nodes fail", "4 deleted node(s) keep a slot for ten minutes")
		f.awaitMetric(`nodemuster_gate_unavailable_nodes{rule=%q} %d`, gate.name, maxNoExecute)
		f.awaitCap(maxNoExecute, fleetSize-maxNoExecute)
		f.catchUp()
		require.Empty(t, f.nodesThat(areEvicted))
	}
	requireSlotsKept()
	f.restartPlanner()
	requireSlotsKept()
}
