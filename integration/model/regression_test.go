package model

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func TestALostWriteGivesUpItsSlotThoughItsNodeNeverChanges(t *testing.T) {
	a, b := onNamed("a"), onNamed("b")
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), applyStep("x", oneSlot), leader.starts(), pass(5 * time.Second),
		trap{fault: timesOut, on: writes}.step(), a.reportsGPUs(2, 1), b.reportsGPUs(2, 1), a.reportsGPUs(2, 0), pass(recovery),
	}))
}

func TestAClosingThatOutlivesItsLeaderKeepsItsSlot(t *testing.T) {
	a, b := onNamed("a"), onNamed("b")
	for name, end := range map[string]func(*world, *replica){"who stops": (*world).stop, "who crashes": (*world).crash} {
		t.Run(name, func(t *testing.T) {
			require.Empty(t, play(t, []step{
				a((*world).join, "joins"), b((*world).join, "joins"), applyStep("x", oneSlot), leader.starts(), pass(5 * time.Second),
				trap{fault: landsLate, on: writes}.step(), a.reportsGPUs(2, 1), leader.step(end, "ends"),
				a.reportsGPUs(2, 0), b.reportsGPUs(2, 1), leader.starts(), pass(lateBy + time.Second),
			}))
		})
	}
}

func TestARestartDoesNotReportAHeldNodeAsWaiting(t *testing.T) {
	a, b, waiting := onNamed("a"), onNamed("b"), oneSlot
	waiting.waits = true
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), applyStep("x", waiting), leader.starts(), pass(5 * time.Second),
		a.reportsGPUs(2, 1), b.reportsGPUs(2, 1), pass(5 * time.Second),
	}))
}

func TestAKeyPutBackUnseenGoesWithItsRule(t *testing.T) {
	a := onNamed("a")
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), applyStep("x", spec{kind: v1alpha1.KindLabelRule, key: gpuLabel, expression: hasGPU}), leader.starts(), pass(time.Second),
		a.reports(func(h *hardware) { h.complete = false }, "an incomplete scan"),
		a(func(w *world, n *node) { w.meddle(n, gpuLabel, absent) }, "loses its label"),
		leader.step(func(w *world, behind *replica) { behind.lagsUntil["nodes"] = w.stall(5 * time.Second) }, "sees no change to nodes"),
		a(func(w *world, n *node) { w.meddle(n, gpuLabel, "true") }, "has it put back"),
		stepf(func(w *world) { w.remove(v1alpha1.KindLabelRule, "x") }, "the rule is deleted"),
	}))
}

func TestThreeNodesAreNotHeldBecauseTwoLeadersCountedThem(t *testing.T) {
	a, b, c := onNamed("a"), onNamed("b"), onNamed("c")
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), c((*world).join, "joins"),
		applyStep("x", spec{kind: v1alpha1.KindLabelRule, key: gpuLabel, expression: hasGPU}), leader.starts(), pass(5 * time.Second),
		a(func(w *world, n *node) { w.curse(n, failed) }, "is cursed"),
		applyStep("x", spec{kind: v1alpha1.KindLabelRule, key: tierLabel, expression: hasGPU}), pass(2 * time.Second), leader.starts(),
	}))
}

func TestARestartDoesNotMakeADryRunOnThreeNodesPredictAHold(t *testing.T) {
	a, b, c := onNamed("a"), onNamed("b"), onNamed("c")
	edited := spec{kind: v1alpha1.KindLabelRule, key: tierLabel, expression: always}
	previewed := edited
	previewed.dryRun = true
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), c((*world).join, "joins"),
		applyStep("x", spec{kind: v1alpha1.KindLabelRule, key: tierLabel, expression: secondGPU}), leader.starts(), pass(15 * time.Second),
		a(func(w *world, n *node) { w.curse(n, failed) }, "is cursed"), applyStep("x", edited), pass(2 * time.Second),
		applyStep("x", previewed), pass(2 * time.Second),
	}))
}

func TestARecoveredNodeGivesUpItsSlotThoughAnotherGateKeepsItsTaint(t *testing.T) {
	a, b, broken := onNamed("a"), onNamed("b"), oneSlot
	broken.expression = uncompilable
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), applyStep("x", oneSlot), leader.starts(), pass(5 * time.Second),
		a.reportsGPUs(2, 1), b.reportsGPUs(2, 1), applyStep("y", broken), pass(time.Second), a.reportsGPUs(2, 0),
	}))
}

func TestRestoredNodesKeepTheirSlotsThroughARestartBeforeTheirGateIsBack(t *testing.T) {
	specs := correct{
		labelRule: {kind: labelRule, key: gpuLabel, selector: zoneLabel, expression: always},
		pool:      {kind: pool, expression: isNIC},
		gate:      {kind: gate, key: firstTaint, expression: healthy, mode: string(v1alpha1.Continuous)},
	}
	require.Empty(t, playFleet(t, append(fleetOf(specs),
		onNodes(fleetNames, moments, (*fleet).breakGPU, "report a dead GPU"), settle,
		leader.step((*world).crash, "crashes"), fleetStep((*fleet).restoreNodes, "the Nodes are restored"),
		ruleStep(gate, (*fleet).deleteRule, "is not restored yet"), leader.starts(), settle,
		leader.starts(), settle, create(specs[gate]), settle,
	)))
}

func TestARestartDoesNotChangeHowManyNodesAreClosed(t *testing.T) {
	a, b := onNamed("a"), onNamed("b")
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), applyStep("x", oneSlot), a.reportsGPUs(2, 1),
		b.reports(func(h *hardware) { h.complete = false }, "an incomplete scan"),
		b(func(w *world, n *node) { w.meddle(n, firstTaint, "") }, "is tainted by another party"), leader.starts(),
	}))
}

func TestANewLeaderDoesNotUndoTheOldOne(t *testing.T) {
	labels := spec{kind: v1alpha1.KindLabelRule, key: gpuLabel, expression: gpuCount}
	for name, missed := range map[string]func(*world, *replica){
		"when it has yet to see a rule": func(w *world, behind *replica) {
			behind.lagsUntil["labelrules"] = w.stall(10 * time.Second)
			w.apply("y", spec{kind: v1alpha1.KindLabelRule, key: tierLabel, expression: always})
		},
		"when it has lost a probe": func(w *world, behind *replica) {
			behind.deaf = true
			w.connectProbes()
			w.sleep(0)
			w.report(w.nodes["a"], func(h *hardware) { h.gpus = 1 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Empty(t, play(t, []step{
				stepf(func(w *world) { w.join(w.nodes["a"]); w.apply("x", labels) }, "a node gets a label"),
				leader.starts(), pass(time.Second), standby.starts(), pass(time.Second),
				standby.step(missed, "misses a change"), pass(time.Second),
				leader.step((*world).stop, "stops"), pass(3 * time.Second),
			}))
		})
	}
}

func TestAVolumeStaysWhenTheMachineOfAnotherPolicyReturnsUnseen(t *testing.T) {
	b := onNamed("b")
	require.Empty(t, play(t, []step{
		b(func(w *world, n *node) { w.join(n); w.pin(n.name); w.claim(n); w.targets[n.name].used = false }, "joins, with a volume and its claim"),
		applyStep("x", localVolumes), leader.starts(), pass(time.Second),
		b(func(w *world, n *node) { w.replace(n, true) }, "is replaced by another machine"),
		applyStep("y", localVolumes), pass(time.Second), b((*world).leave, "leaves"), pass(grace / 2),
		leader.step(func(w *world, r *replica) { r.lagsUntil["nodes"] = w.stall(20 * time.Second) }, "sees no change to nodes for 20s"),
		b((*world).join, "joins"), pass(grace),
	}))
}
