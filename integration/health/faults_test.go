package health

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFatalXidLastsUntilItIsAcceptedOrTheMachineReboots(t *testing.T) {
	f := newFixture(t)
	s := f.startServer("a")
	f.ApplyExamples("gate-health")
	f.awaitOpen(healthKey, "a")

	t.Log("An application's Xid closes nothing.")
	f.requireSteady("a", healthKey, false, s.sync)
	f.AwaitMetric(f.planner, `nodemuster_faults{code="Xid",severity="Notice"} 1`)
	require.NotContains(t, f.awaitExplain("a", `History\n +No closing is on record`), "is not being read")

	t.Log("A fatal one closes the node, and shows everywhere.")
	s.loseGPU()
	f.AwaitTaint(healthKey, true, "a")
	f.awaitExplain("a", `fault \(Fatal\): `+gpu+` has Xid 79`, `History\n.*ReadinessRule/health +still closed .*`+gpu+` has Xid 79`)
	require.Regexp(t, `(?m)^a .* Xid:79,Xid:13 `, f.ask("nodes"))
	f.AwaitMetric(f.planner, `nodemuster_faults{code="Xid",severity="Fatal"} 1`)

	t.Log("It outlasts a restart, although its line is by then too old to be fatal in a first reading.")
	s.setUptime(3600)
	f.requireSteady("a", healthKey, true, s.restartServices)
	f.AwaitMetric(f.planner, `nodemuster_faults{code="Xid",severity="Fatal"} 1`)

	t.Log("Accepting ends it, and the acceptance and the history outlast a restart too.")
	f.Muster("accept", "a")
	f.AwaitTaint(healthKey, false, "a")
	f.requireSteady("a", healthKey, false, s.restartServices)
	f.AwaitMetric(f.planner, `nodemuster_faults{code="Xid",severity="Fatal"} 0`)
	const closing = `.*ReadinessRule/health +closed for \d+s .* has Xid 79.*\n`
	f.awaitExplain("a", `History\n`+closing+`$`)

	t.Log("The same Xid closes the node again, until a reboot.")
	s.loseGPU()
	f.AwaitTaint(healthKey, true, "a")
	s.reboot()
	f.AwaitTaint(healthKey, false, "a")
	require.NotContains(t, f.awaitExplain("a", `History\n`+closing+closing+`$`), "fault (")
}

func TestAFatalXidOutlastsItsLine(t *testing.T) {
	f := newFixture(t)
	s := f.startServer("a")
	f.ApplyExamples("gate-health")
	s.loseGPU()
	f.AwaitTaint(healthKey, true, "a")

	f.requireSteady("a", healthKey, true, func() {
		s.probe.Kill()
		s.log.Wrap()
		s.restartServices()
	})
	f.awaitExplain("a", `fault \(Fatal\): `+gpu+` has Xid 79`)
}

func TestANarrowLinkClosesTheNodeUntilItIsWideAgain(t *testing.T) {
	f := newFixture(t)
	s := f.startServer("a")
	f.ApplyExamples("gate-health")
	f.awaitOpen(healthKey, "a")

	require.NoError(t, s.TrainLink(gpu, 32, 4))
	f.AwaitTaint(healthKey, true, "a")
	f.awaitExplain("a", `fault \(Degraded\): `+gpu+` has PcieLinkNarrow: .*x4`)
	f.AwaitMetric(f.planner, `nodemuster_faults{code="PcieLinkNarrow",severity="Degraded"} 1`)

	// The probe still sees this fault, so it cannot be accepted.
	f.requireSteady("a", healthKey, true, func() { f.accept("a"); s.sync() })

	require.NoError(t, s.TrainLink(gpu, 32, 16))
	f.AwaitTaint(healthKey, false, "a")
}

func TestExplainSaysWhenTheLogIsNotBeingRead(t *testing.T) {
	f := newFixture(t)
	f.startServer("off", "--kernel-log=")
	f.startServer("absent", "--kernel-log="+filepath.Join(t.TempDir(), "absent"))
	f.awaitExplain("off", `The kernel log is not being read, so .*probe\.kernelLog`)
	f.awaitExplain("absent", `The kernel log is not being read: .*no such file`)
}
