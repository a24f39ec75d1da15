package mistakes

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnApprovalReleasesAnEditAndNoLaterOne(t *testing.T) {
	f := newFixture(t, labels, pool)
	f.apply(labels, valueTypo)
	first := f.awaitHold(labels, fleetSize)
	f.approve(labels)
	f.AwaitLabel(gpuPresent, "ture", f.names...)
	f.awaitConverged(labels)

	// The pool selects on the old value. Its removals were not approved, so it loses no more nodes than its own limit.
	f.awaitDegraded(pool, "True MaxRemovals")
	f.catchUp()
	require.LessOrEqual(t, len(f.nodesThat(lackPool)), maxRemovals)

	before := f.nodeVersions()
	f.apply(labels, valueTypo, vendorTypo)
	require.NotEqual(t, first.ID, f.awaitHold(labels, fleetSize).ID)
	require.Equal(t, before, f.nodeVersions())
}

func TestAnApprovalCoversNoLaterFault(t *testing.T) {
	f := newFixture(t, labels)
	approved, later := f.names[:10], f.names[10:]
	f.blindProbes(approved...)
	f.awaitHold(labels, 10-maxRemovals)
	f.approve(labels)
	f.AwaitLabel(gpuPresent, "", approved...)
	f.awaitConverged(labels)

	f.report(noDevices, later...)
	f.awaitHold(labels, fleetSize-10)
	f.restartPlanner()
	f.catchUp()
	f.awaitHold(labels, fleetSize-10)
	require.Equal(t, approved, f.nodesThat(lackLabels))
}

func TestApprovingAnAbsentRuleRemovesOnlyItsKeys(t *testing.T) {
	f := newFixture(t, labels, pool, gate)
	f.closeNodes(f.names[:brokenNodes]...)
	f.loseRules(labels, pool, gate)
	f.awaitAllAbsent()

	f.approve(pool)
	f.AwaitNodes("no pool", lackPool, f.names...)
	f.catchUp()
	require.Empty(t, f.nodesThat(lackLabels))
	require.Equal(t, f.names[:brokenNodes], f.nodesThat(areClosed))

	f.approve(gate)
	f.AwaitTaint(gateTaint, false, f.names...)
	f.awaitAbsentHold(labels, fleetSize)
}
