package model

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/services/policy"
)

func drawHistory(t *rapid.T) []step {
	history := []step{stepf(func(w *world) {
		for _, name := range nodeNames {
			w.join(w.nodes[name])
			w.pin(name)
		}
	}, "the nodes join, each with a target")}
	for _, kind := range kinds {
		if oneOf(t, "with "+string(kind), false, true, true, true, true, true) {
			history = append(history, applyStep(t, kind, "x"))
		}
	}
	history = append(history, pass(4*time.Second), leader.starts(), pass(100*time.Millisecond))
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
		changes = append(changes, oneOf(t, "sort", hardwareStep, policyStep, nodeStep, foreignStep, hardwareStep)(t))
	}
	around := func(before []step, after ...step) []step { return slices.Concat(before, changes, after) }
	switch oneOf(t, "setting", "none", "time", "fault", "lag", "down", "failover", "away", "decay", "fault", "stuck") {
	case "time":
		return around(nil, timeStep(t))
	case "fault":
		return around([]step{faultStep(t)})
	case "stuck":
		// With no other fault as an excuse, only the stuck node may be late.
		return around([]step{
			stepf(func(w *world) { w.calm(); w.sleep(time.Until(w.recoveredBy)) }, "all recovers"),
			onNode(t)(func(w *world, n *node) { w.curse(n, timesOut) }, "is cursed: each write %s", timesOut),
			applyStep(t, policy.KindLabelRule, "x"),
		}, stepf((*world).calm, "calm"))
	case "away":
		on := onNode(t)
		return around([]step{on((*world).leave, "leaves"), pass(4 * time.Second), leader.fallsBehind(t)}, on((*world).join, "joins"), pass(grace))
	case "decay":
		on := onNode(t)
		reports := func(gpus, dead int) step {
			return on(func(w *world, n *node) { w.report(n, func(h *hardware) { h.gpus, h.dead = gpus, dead }) }, "reports %d GPUs, %d dead", gpus, dead)
		}
		return slices.Concat([]step{pass(4 * time.Second), reports(2, 1), reports(rapid.IntRange(0, 1).Draw(t, "left"), 0)}, changes)
	case "lag":
		return around([]step{leader.fallsBehind(t)})
	case "down":
		return around([]step{leader.ends(t)}, trapStep(t, rapid.Bool().Draw(t, "write")), leader.starts(), pass(100*time.Millisecond))
	case "failover":
		return around([]step{standby.starts(), pass(100 * time.Millisecond), standby.fallsBehind(t)}, pass(100*time.Millisecond), leader.ends(t), pass(2*time.Second))
	default:
		return changes
	}
})

func timeStep(t *rapid.T) step {
	// Minutes are dear, at one renewal of the Lease a second.
	if rarely(t, "long") && rarely(t, "very long") {
		return pass(silence + 10*time.Second)
	}
	return oneOf(t, "time", pass(4*time.Second), stepf((*world).calm, "calm"), pass(time.Second), pass(15*time.Second))
}

func pass(length time.Duration) step {
	return stepf(func(w *world) { w.sleep(length) }, "%s pass", length)
}
