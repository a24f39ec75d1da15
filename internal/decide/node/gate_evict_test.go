package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	evictingTaint = "taint example.com/gate:NoExecute"
	hasGPU        = `checks: [{name: gpu, expression: size(gpus) > 0}]`
)

func TestNoExecute(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"a new node gets NoSchedule until it is known to fail and has a slot": func(w *world) {
			w.gateWithEffect("g", hasGPU, "NoExecute")
			w.join()
			w.expect("+" + gateTaint)
			require.False(w.t, w.verdict("g").Gate.Disrupted)

			w.noSlots = true
			w.report()
			w.expect("record")
			w.expectVerdict("g", Held, ReasonMaxUnavailable, "NoExecute is held")

			w.noSlots = false
			w.expect("+" + evictingTaint + ", -" + gateTaint)
			require.True(w.t, w.verdict("g").Gate.Disrupted)
		},
		"a node keeps its slot until the taint from before an edit is lifted": func(w *world) {
			const twoNICsCheck = `checks: [{name: nics, expression: size(nics) == 2}]`
			w.pool("p", twoNICs)
			w.gate("g", twoNICsCheck)
			w.report(nic(1))
			for _, step := range w.decide().Action().GetSteps() {
				w.apply(step)
			}
			w.gateWithEffect("g", twoNICsCheck, "NoExecute")
			w.report(nic(1), nic(2))
			require.Equal(w.t, published, w.apply(w.decide().Action().GetSteps()[0]))
			require.True(w.t, NewNode(w.node, nil).Record.Rules["ReadinessRule/g"].Gate.Disrupted())
			w.expect("-" + gateTaint)
		},
		"a failing node stays closed when it is restored before its gate": func(w *world) {
			w.gateWithEffect("g", hasGPU, "NoExecute")
			w.join()
			w.noSlots = true
			w.report()
			w.expect("+" + gateTaint)
			w.node.Uid = "restored"
			w.delete("g")
			w.wait(time.Minute)
			w.gateWithEffect("g", hasGPU, "NoExecute")
			w.report()
			w.expect("record")
			w.expectVerdict("g", Held, ReasonMaxUnavailable, "NoExecute is held")
		},
		"a first opening does not wait for recoverAfter, and lifts either taint": func(w *world) {
			w.gateWithEffect("g", hasGPU+", recoverAfter: 1h, failAfter: 1m", "NoExecute")
			w.join()
			w.report()
			w.expect("+" + gateTaint)
			w.wait(time.Minute)
			w.expect("+" + evictingTaint + ", -" + gateTaint)
			w.report(gpu(1))
			w.expect("-" + evictingTaint)
		},
		"a condition that a new node has not reported is not a known failure": func(w *world) {
			w.gateWithEffect("g", netReady, "NoExecute")
			w.join()
			w.expect("+" + gateTaint)
			w.condition("Net", "True")
			w.expect("-" + gateTaint)
		},
		"a restored node whose probe has yet to report is not evicted": func(w *world) {
			w.gateWithEffect("g", hasGPU, "NoExecute")
			w.join()
			w.report(gpu(1))
			w.expect("record")
			w.node.Uid = "restored"
			w.restart()
			w.expect("+" + gateTaint)
			w.report(gpu(1))
			w.expect("-" + gateTaint)
		},
		"an unknown node that may be in use stays as it is": func(w *world) {
			w.gateWithEffect("g", hasGPU, "NoExecute")
			w.join()
			w.wait(time.Hour)
			w.expect()
			require.Equal(w.t, Unknown, w.verdict("g").State)
		},
		"editing the effect needs a slot, and without one the old taint stays": func(w *world) {
			w.gate("g", netReady)
			w.expect("+" + gateTaint)
			w.noSlots = true
			w.gateWithEffect("g", netReady, "NoExecute")
			w.expect()
			require.Equal(w.t, GateVerdict{Closed: true, WantsTaint: true, Disrupted: true, Held: true, LacksCondition: true}, w.verdict("g").Gate)
			w.noSlots = false
			w.expect("+" + evictingTaint + ", -" + gateTaint)
		},
		"editing the effect evicts nothing from a node that is recovering": func(w *world) {
			w.gate("g", netReady+", recoverAfter: 1h")
			w.expect("+" + gateTaint)
			w.condition("Net", "True")
			w.gateWithEffect("g", netReady+", recoverAfter: 1h", "NoExecute")
			w.expect()
		},
	})
}

func TestAClosedNodeKeepsItsSlotWithoutItsRecord(t *testing.T) {
	closed := func(w *world) {
		w.gate("g", netReady)
		w.expect("+" + gateTaint)
	}
	holdsSlot := func(w *world, want bool) {
		w.t.Helper()
		w.decide()
		require.Equal(w.t, want, w.verdict("g").Gate.Disrupted, "before the record is written")
		w.expect("record")
		w.restart()
		w.decide()
		require.Equal(w.t, want, w.verdict("g").Gate.Disrupted, "after a restart")
	}
	scenarios(t, map[string]func(*world){
		"removed": func(w *world) {
			closed(w)
			delete(w.node.Annotations, ownership.RecordAnnotation)
			holdsSlot(w, true)
		},
		"removed while no planner ran": func(w *world) {
			closed(w)
			delete(w.node.Annotations, ownership.RecordAnnotation)
			w.restart()
			w.rules["g"].HadClosedNodes = true
			holdsSlot(w, true)
		},
		"restored": func(w *world) {
			closed(w)
			w.restart()
			w.node.Uid = "restored"
			w.join()
			holdsSlot(w, true)
		},
		"but not a new node that registered with the taint": func(w *world) {
			w.gate("g", netReady)
			w.rules["g"].HadClosedNodes = true
			w.join()
			w.taint()
			holdsSlot(w, false)
		},
	})
}

func TestANewNodeThatNeverPassesIsStalledAfterTenMinutes(t *testing.T) {
	w := newWorld(t)
	w.gate("g", hasGPU)
	w.join()
	w.expect(closes)
	require.False(t, w.verdict("g").Gate.Stalled)
	require.Equal(t, w.now.Add(startUpPeriod), w.last.WakeAt)
	w.wait(startUpPeriod)
	w.expect()
	require.True(t, w.verdict("g").Gate.Stalled)
}
