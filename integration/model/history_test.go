package model

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func drawHistory(t *rapid.T) []step {
	history := []step{stepf(func(w *world) {
		for _, name := range nodeNames {
			w.join(w.nodes[name])
			w.pin(name)
			w.claim(w.nodes[name])
			w.targets[name].used = false
		}
	}, "the nodes join, each with a volume and its claim")}
	for _, kind := range kinds {
		if oneOf(t, "with "+string(kind), false, true, true, true, true, true) {
			history = append(history, applyStep("x", drawSpec(t, kind)))
		}
	}
	history = append(history, pass(4*time.Second), leader.starts(), pass(moments))
	// Rapid's slices are mostly short, so a history has several.
	for range 3 {
		history = append(history, slices.Concat(rapid.SliceOfN(episode, 0, 6).Draw(t, "episodes")...)...)
	}
	return history
}

// episode sets changes in the midst of a fault, where steps drawn one by one would seldom put them.
var episode = rapid.Custom(func(t *rapid.T) []step {
	var changes []step
	for range rapid.IntRange(1, 3).Draw(t, "changes") {
		changes = append(changes, oneOf(t, "sort", hardwareStep, policyStep, nodeStep, foreignStep, hardwareStep, storageStep)(t))
	}
	before, after := oneOf(t, "setting", plain, waiting, faulty, lagging, down, failover, away, decaying, flapping, orphaning, faulty, stuck, silent, outage, reused, overlapping)(t)
	return slices.Concat(before, changes, after)
})

var calm = stepf((*world).calm, "calm")

const moments = 100 * time.Millisecond

func plain(*rapid.T) (before, after []step) { return nil, nil }

func waiting(t *rapid.T) (before, after []step) {
	return nil, []step{oneOf(t, "time", pass(4*time.Second), calm, pass(time.Second), pass(15*time.Second))}
}

func faulty(t *rapid.T) (before, after []step) { return []step{faultStep(t)}, nil }

func lagging(t *rapid.T) (before, after []step) {
	return []step{oneOf(t, "standby", pass(0), standby.starts()), leader.fallsBehind(t)}, nil
}

func down(t *rapid.T) (before, after []step) {
	return []step{leader.ends(t)}, []step{trapStep(t, oneOf(t, "traffic", reads, writes)), leader.starts(), pass(moments)}
}

func failover(t *rapid.T) (before, after []step) {
	return []step{standby.starts(), pass(moments), standby.fallsBehind(t)}, []step{pass(moments), leader.ends(t), pass(2 * time.Second)}
}

// away has a node return, perhaps unseen, as its grace period ends.
func away(t *rapid.T) (before, after []step) {
	on := onNode(t)
	return []step{on((*world).leave, "leaves"), pass(grace / 2), leader.fallsBehind(t)}, []step{on((*world).join, "joins"), pass(grace)}
}

var localVolumes = spec{kind: v1alpha1.KindCleanupPolicy, expression: ownName, mode: string(v1alpha1.CleanupAuto), ifReplaced: true}

// outage has two nodes stay away for longer than the grace period, and one of them return.
func outage(t *rapid.T) (before, after []step) {
	holding, names := localVolumes, rapid.Permutation(nodeNames).Draw(t, "nodes")
	holding.limit = 1
	first, second := onNamed(names[0]), onNamed(names[1])
	return []step{applyStep("x", holding), pass(time.Second), first((*world).leave, "leaves"), second((*world).leave, "leaves"), pass(2 * grace)},
		[]step{first((*world).join, "joins"), oneOf(t, "restart", pass(0), leader.starts(), leader.ends(t)), pass(grace / 2)}
}

// reused has a volume come into use while its deletion is pending.
func reused(t *rapid.T) (before, after []step) {
	on, host := onNode(t), oneOf(t, "host", nodeNames...)
	return []step{
			applyStep("x", localVolumes), pass(time.Second),
			oneOf(t, "loss", on((*world).leave, "leaves"), on(func(w *world, n *node) { w.replace(n, true) }, "is replaced by another machine")), pass(grace / 2),
		}, []step{
			oneOf(t, "use", on((*world).claim, "has its volume claimed"),
				on(func(w *world, n *node) { w.runPod(n, w.nodes[host], "Running") }, "has its volume used by a pod on %s", host)),
			pass(grace),
		}
}

// overlapping has the more patient of two policies break while a node is away.
func overlapping(t *rapid.T) (before, after []step) {
	patient := localVolumes
	patient.patient = true
	broken := patient
	broken.expression = uncompilable
	return []step{applyStep("x", localVolumes), applyStep("y", patient), pass(time.Second), onNode(t)((*world).leave, "leaves")},
		[]step{applyStep("y", broken), pass(2 * grace)}
}

// decaying has a GPU fail and then vanish.
func decaying(t *rapid.T) (before, after []step) {
	on := onNode(t)
	return []step{pass(4 * time.Second), on.reportsGPUs(2, 1), on.reportsGPUs(rapid.IntRange(0, 1).Draw(t, "left"), 0)}, nil
}

var oneSlot = spec{kind: v1alpha1.KindReadinessRule, key: firstTaint, expression: allRespond, mode: string(v1alpha1.Continuous), limit: 1}

// flapping has two nodes compete for a slot while the first one's write goes wrong.
func flapping(t *rapid.T) (before, after []step) {
	first, second := onNode(t), onNode(t)
	return []step{
		applyStep("x", oneSlot), pass(time.Second), oneOf(t, "hitch", trapStep(t, writes), trapStep(t, leaseNotes), trap{fault: landsLate, on: writes}.step(), leader.fallsBehind(t)),
		first.reportsGPUs(2, 1), second.reportsGPUs(2, 1), first.reportsGPUs(2, 0),
	}, nil
}

// orphaning has a taint applied after the leader that sent it has stopped.
func orphaning(t *rapid.T) (before, after []step) {
	first, second := onNode(t), onNode(t)
	return []step{
		applyStep("x", oneSlot), oneOf(t, "standby", standby.starts(), pass(0)), pass(time.Second), trap{fault: landsLate, on: writes}.step(),
		first.reportsGPUs(2, 1), leader.ends(t), first.reportsGPUs(2, rapid.IntRange(0, 1).Draw(t, "dead")), second.reportsGPUs(2, 1),
		leader.starts(), pass(moments),
	}, nil
}

// stuck leaves no other fault as an excuse, so that only the stuck node may be late.
func stuck(t *rapid.T) (before, after []step) {
	return []step{
		stepf(func(w *world) { w.calm(); w.sleep(time.Until(w.recoveredBy)) }, "all recovers"),
		onNode(t)(func(w *world, n *node) { w.curse(n, timesOut) }, "is cursed: each write %s", timesOut),
		applyStep("x", drawSpec(t, v1alpha1.KindLabelRule)),
	}, []step{calm}
}

// silent is rare because minutes are dear, at one renewal of the Lease a second.
func silent(t *rapid.T) (before, after []step) {
	if !rarely(t, "long") {
		return nil, nil
	}
	return []step{onNode(t)((*world).stopReporting, "falls silent"), pass(reportTTL + 10*time.Second), applyStep("x", drawSpec(t, v1alpha1.KindLabelRule))}, nil
}

func pass(length time.Duration) step {
	return stepf(func(w *world) { w.sleep(length) }, "%s pass", length)
}
