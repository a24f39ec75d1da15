package mistakes

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHoldSurvivesARestartAndAChangeOfLeader(t *testing.T) {
	for name, test := range map[string]struct {
		mistake func(*fixture)
		held    int32
	}{
		"a mistyped when":  {func(f *fixture) { f.apply(labels, vendorTypo) }, fleetSize},
		"a mistyped value": {func(f *fixture) { f.apply(labels, valueTypo) }, fleetSize},
		"blind probes":     {func(f *fixture) { f.blindProbes(f.names...) }, fleetSize - maxRemovals},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, labels)
			f.AwaitMetric(f.planner, "nodemuster_leader 1")
			standby := f.startPlanner()
			test.mistake(f)
			hold := f.awaitHold(labels, test.held)
			f.catchUp()

			storedRule := func() string { return f.Kubectl("get", labels.String(), "--output=yaml") }
			nodesBefore, ruleBefore := f.nodeVersions(), storedRule()
			requireNothingWritten := func() {
				t.Helper()
				f.catchUp()
				require.Equal(t, hold, f.awaitHold(labels, test.held))
				require.Equal(t, nodesBefore, f.nodeVersions())
				require.Equal(t, ruleBefore, storedRule())
				require.Len(t, f.warnings(t, "RemovalsHeld"), 1)
			}

			require.NoError(t, f.planner.Stop())
			f.planner = standby
			f.AwaitMetric(f.planner, "nodemuster_leader 1")
			requireNothingWritten()

			f.restartPlanner()
			requireNothingWritten()

			f.approve(labels)
			f.AwaitNodes("the approved removal", lackLabels, f.names...)
			f.awaitConverged(labels)
		})
	}
}

func TestATypoInARuleThatIsRenamedWhileNoPlannerRunsIsHeld(t *testing.T) {
	f := newFixture(t, labels)
	f.restartPlanner(func() {
		f.apply(labels, valueTypo, edit{"name: gpus", "name: renamed"})
		f.Policies(labels.kind).Delete(labels.name)
	})
	f.awaitHold(rule{kind: labels.kind, name: "renamed"}, fleetSize)
	require.Empty(t, f.nodesThat(lackLabels))
}

func TestATypoThatIsAppliedWhileNoPlannerRunsIsHeld(t *testing.T) {
	f := newFixture(t, labels)
	before := f.nodeVersions()
	f.restartPlanner(func() { f.apply(labels, valueTypo) })
	f.awaitHold(labels, fleetSize)
	require.Equal(t, before, f.nodeVersions())
}
