package node

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestNodeCondition(t *testing.T) {
	const (
		spec                       = twoGPUs + ", nodeCondition: Healthy"
		isTrue, isFalse, isUnknown = "+condition Healthy=True", "+condition Healthy=False", "+condition Healthy=Unknown"
		removed                    = "-condition Healthy"
	)
	open := func(w *world, more string) {
		w.gate("g", spec+more)
		w.report(gpu(1), gpu(2))
		w.expect(isTrue)
	}
	failed := func(w *world, more string) {
		open(w, more)
		w.report(gpu(1))
		w.expect(closes, isFalse)
	}
	override := func(w *world, state string) {
		w.node.Annotations[ownership.OverridePrefix+"g"] = fmt.Sprintf(`{"state":%q,"until":"2031-01-01T00:00:00Z","reason":"r"}`, state)
	}
	scenarios(t, map[string]func(*world){
		"is False only while the node is closed, and goes with its rule": func(w *world) {
			failed(w, "")
			w.restart()
			w.expect()
			w.report(gpu(1), gpu(2))
			w.expect(isTrue, opens)
			w.delete("g")
			w.expect(removed)
		},
		"is Unknown under a mistyped check, and after the edit of a failing one": func(w *world) {
			open(w, "")
			w.gate("g", checks("size(gpus) == 22")+", nodeCondition: Healthy")
			w.expect(closes, isUnknown)
			w.gate("g", spec)
			w.expect(isTrue, opens)
			w.report(gpu(1))
			w.expect(closes, isFalse)
			w.restart()
			w.gate("g", checks("size(gpus) == 3")+", nodeCondition: Healthy")
			w.expect(isUnknown)
		},
		"goes when the rule drops it, though the hardware is not known": func(w *world) {
			failed(w, "")
			w.restart()
			w.gate("g", checks("1 +"))
			w.expect(isUnknown)
			w.gate("g", twoGPUs)
			w.expect(removed)
		},
		"is in the record after each patch that leaves it on the node": func(w *world) {
			ownerAfterFirstPatch := func(want string) string {
				require.Equal(w.t, want, w.apply(w.decide().Action().GetSteps()[0]))
				return NewNode(w.node, nil).Record.Rules["ReadinessRule/g"].Condition
			}
			open(w, "")
			w.gate("g", twoGPUs)
			w.report(gpu(1))
			require.Equal(w.t, "Healthy", ownerAfterFirstPatch(closes))
			w.expect(removed)
			w.gate("g", spec)
			w.report(gpu(1), gpu(2))
			require.Equal(w.t, "Healthy", ownerAfterFirstPatch(isTrue))
			w.expect(opens)
		},
		"is Unknown on a node that has never passed": func(w *world) {
			w.gate("g", spec)
			w.join()
			w.expect(closes, isUnknown)
			w.report(gpu(1))
			w.expectChanges()
		},
		"is Unknown after a reboot under per-boot, a restore or a change of machine": func(w *world) {
			for _, test := range []struct {
				mode   string
				change func(*world)
			}{
				{"per-boot", func(w *world) { w.node.System.BootId = "boot-2" }},
				{"continuous", func(w *world) { w.node.Uid = "restored" }},
				{"continuous", func(w *world) { w.node.System.SystemUuid = "second" }},
			} {
				w := newWorld(w.t)
				w.node.System.SystemUuid = "first"
				open(w, ", enforcementMode: "+test.mode)
				test.change(w)
				w.report(gpu(1))
				w.expect(closes, isUnknown)
			}
		},
		"is never False for an override": func(w *world) {
			failed(w, "")
			override(w, "closed")
			w.expect(isUnknown)
			override(w, "open")
			w.expect(isTrue, opens)
		},
		"is not False for a condition that is only Unknown": func(w *world) {
			w.condition("Net", "True")
			open(w, ", "+netReady)
			w.condition("Net", "Unknown")
			w.expect(closes, isUnknown)
			w.condition("Net", "False")
			w.expect(isFalse)
		},
		"is not False on a node that passes again and waits": func(w *world) {
			failed(w, ", recoverAfter: 10m")
			w.report(gpu(1), gpu(2))
			w.expect(isUnknown)
		},
		"stays True on a node that is held open": func(w *world) {
			open(w, "")
			w.noSlots = true
			w.report(gpu(1))
			w.expectChanges()
		},
		"needs a slot even where another gate has added the taint": func(w *world) {
			open(w, "")
			w.taint()
			w.noSlots = true
			w.report(gpu(1))
			w.expect(isUnknown)
			w.expectVerdict("g", Held, ReasonMaxUnavailable, "setting Healthy to False is held")
			w.noSlots = false
			w.expect(isFalse)
		},
		"is left to someone else who sets it": func(w *world) {
			w.condition("Healthy", "False")
			w.gate("g", spec)
			w.report(gpu(1), gpu(2))
			w.expectChanges()
			w.expectVerdict("g", Failed, ReasonConflict, "condition Healthy is set by someone else")
		},
		"belongs to the older of two gates": func(w *world) {
			open(w, "")
			w.gate("h", checks("true")+", nodeCondition: Healthy")
			w.expectChanges()
			w.expectVerdict("h", Failed, ReasonConflict, "belongs to the older ReadinessRule/g")
		},
		"is repaired, even after the record is lost": func(w *world) {
			open(w, "")
			w.condition("Healthy", "False")
			w.expect(isTrue)
			w.report(gpu(1))
			w.expect(closes, isFalse)
			delete(w.node.Annotations, ownership.RecordAnnotation)
			w.expect(isUnknown)
		},
		"is not written by a dry run": func(w *world) {
			w.gate("g", spec+", dryRun: true")
			w.report(gpu(1), gpu(2))
			w.expect()
		},
		"cannot be the kubelet's, or one that the gate requires": func(w *world) {
			w.gate("g", twoGPUs+", nodeCondition: Ready")
			require.EqualError(w.t, w.rules["g"].Err, `spec.nodeCondition: "Ready" is reserved: that condition is the kubelet's own`)
			w.gate("g", netReady+", nodeCondition: Net")
			require.EqualError(w.t, w.rules["g"].Err, "spec.nodeCondition: a gate cannot require the condition that it sets")
		},
		"lowers the default cap": func(w *world) {
			open(w, "")
			require.Equal(w.t, 10, w.rules["g"].MaxUnavailable.Of(100))
		},
	})
}

func TestManualRecovery(t *testing.T) {
	const spec = netReady + ", recovery: Manual"
	fail := func(w *world) {
		w.gate("g", spec)
		w.condition("Net", "False")
		w.expect(closes)
	}
	scenarios(t, map[string]func(*world){
		"waits for an acceptance, through a restart and a restore": func(w *world) {
			fail(w)
			w.condition("Net", "True")
			w.restart()
			w.node.Uid = "restored"
			w.expectChanges()
			w.expectVerdict("g", Converged, "", "muster accept")
			w.accept()
			w.expect(opens)
		},
		"does not count one that was made while the node failed": func(w *world) {
			fail(w)
			w.accept()
			w.expect("record")
			w.condition("Net", "True")
			w.expect()
		},
		"ends when the rule goes back to Automatic": func(w *world) {
			fail(w)
			w.condition("Net", "True")
			w.gate("g", netReady)
			w.expect(opens)
		},
		"does not keep a new node from its first opening": func(w *world) {
			w.gate("g", spec)
			w.join()
			w.expect(closes)
			w.condition("Net", "True")
			w.expect(opens)
		},
	})
}

func TestTheHistoryHasTheLastFiveClosings(t *testing.T) {
	w := newWorld(t)
	w.gate("g", checks(noneLost))
	w.join()
	w.expect(closes)
	w.report(gpu(1), gpu(2), gpu(3), gpu(4), gpu(5), gpu(6))
	w.expect(opens)
	require.Empty(t, w.facts.Node.Record.History, "a routine start-up is left out")
	for failed := 1; failed <= 6; failed++ {
		whole := w.facts.Machine
		w.report(slices.Delete(slices.Clone(whole.Devices), failed-1, failed)...)
		w.expect(closes)
		w.wait(time.Duration(failed) * time.Minute)
		w.restart()
		w.report(whole.Devices...)
		w.expect(opens)
	}
	history := w.facts.Node.Record.History
	require.Len(t, history, 5)
	for i, closing := range history {
		require.Equal(t, "ReadinessRule/g", closing.Rule)
		require.Equal(t, fmt.Sprintf("check a failed (0000:%02x:00.0 (10de:2330) has vanished)", i+2), closing.Reason)
		require.Equal(t, time.Duration(i+2)*time.Minute, closing.Until.Sub(closing.Since))
	}
}
