package health

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestAcceptTakesASelectorOrEveryNode(t *testing.T) {
	f := newFixture(t)
	names := []string{"a", "b", "c"}
	for _, name := range names {
		f.startServer(name).loseGPU()
	}
	f.ApplyExamples("gate-health")
	f.AwaitTaint(healthKey, true, names...)

	for _, refused := range []struct {
		args    []string
		message string
	}{
		{nil, "only one of these"},
		{[]string{"a", "--all"}, "only one of these"},
		{[]string{"a", "-l", "serial=b"}, "only one of these"},
		{[]string{"--all", "-l", "serial=b"}, "only one of these"},
		{[]string{"--all=false"}, "only one of these"},
		{[]string{"-l", ""}, "--selector is empty"},
		{[]string{"-l", "serial=z"}, "no node matches"},
		{[]string{"-l", "serial in a"}, "expected: '('"},
		{[]string{"z"}, "not found"},
	} {
		_, err := f.Exec(t.Context(), "", testenv.Binary("muster"), append([]string{"accept"}, refused.args...)...)
		require.ErrorContains(t, err, refused.message, refused.args)
	}
	for _, name := range names {
		require.NotContains(t, f.Node(name).Annotations, ownership.AcceptedAnnotation)
	}

	f.requireSteady("b", healthKey, true, func() {
		f.Muster("accept", "-l", "serial=a")
		f.AwaitTaint(healthKey, false, "a")
	})
	f.Muster("accept", "--all")
	f.AwaitTaint(healthKey, false, names...)
}

func TestManualRecoveryWaitsForAnOperator(t *testing.T) {
	f := newFixture(t)
	f.applyRepairGate(noFaults, "recovery: Manual")

	t.Log("A new node opens by itself.")
	f.CreateNodes(machine("a"), "a")
	f.report(whole(t), "a")
	f.awaitCondition("True", "a")

	t.Log("Accepting a node that still fails neither opens it nor counts for later.")
	f.report(withDeadGPU(t), "a")
	f.awaitCondition("False", "a")
	f.requireSteady("a", healthKey, true, func() { f.accept("a") })

	t.Log("A mended node stays closed, through a restart too, and is no longer offered to the repairer.")
	const waiting = "recovery is Manual; run `muster accept`"
	f.requireSteady("a", healthKey, true, func() {
		f.report(whole(t), "a")
		f.awaitCondition("Unknown", "a")
		f.restartPlanner()
		f.awaitExplain("a", waiting)
	})

	f.Muster("accept", "a")
	f.awaitCondition("True", "a")
	f.AwaitTaint(healthKey, false, "a")
}
