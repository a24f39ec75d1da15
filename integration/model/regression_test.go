package model

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/services/policy"
)

func TestALostWriteGivesUpItsSlotThoughItsNodeNeverChanges(t *testing.T) {
	gate := spec{kind: policy.KindReadinessRule, key: firstTaint, expression: allRespond, mode: string(policy.Continuous), limit: 1}
	a, b := onNamed("a"), onNamed("b")
	require.Empty(t, play(t, []step{
		a((*world).join, "joins"), b((*world).join, "joins"), applyStep("x", gate), leader.starts(), pass(5 * time.Second),
		trap{fault: timesOut, write: true}.step(), a.reportsGPUs(2, 1), b.reportsGPUs(2, 1), a.reportsGPUs(2, 0), pass(recovery),
	}))
}

func TestANewLeaderDoesNotUndoTheOldOne(t *testing.T) {
	labels := spec{kind: policy.KindLabelRule, key: gpuLabel, expression: gpuCount}
	for name, missed := range map[string]func(*world, *replica){
		"when it has yet to see a rule": func(w *world, behind *replica) {
			behind.lagsUntil["labelrules"] = time.Now().Add(10 * time.Second)
			time.AfterFunc(10*time.Second, w.wakeWatches)
			w.trouble(10*time.Second, 0)
			w.apply("y", spec{kind: policy.KindLabelRule, key: tierLabel, expression: always})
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
