package model

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

const (
	labelRule = v1alpha1.KindLabelRule
	pool      = v1alpha1.KindDevicePool
	gate      = v1alpha1.KindReadinessRule
)

var ruleKinds = []v1alpha1.Kind{labelRule, pool, gate}

// correct has the spec of each kind that the operator meant to write.
type correct map[v1alpha1.Kind]spec

// drawFleetHistory draws mistakes, and ordinary work, on a fleet that is large enough to pass the limits. Each episode
// starts and ends with all settled, and with one rule of each kind.
func drawFleetHistory(t *rapid.T) []step {
	specs := correct{
		labelRule: {
			kind: labelRule, key: gpuLabel, selector: zoneLabel, expression: oneOf(t, "when", hasGPU, kernelVersion, hasGPU, always),
			secondLabel: rapid.Bool().Draw(t, "second label"), maxRemovals: oneOf(t, "maxRemovals", 0, 1, 2),
		},
		pool: {kind: pool, expression: isNIC, maxRemovals: oneOf(t, "maxRemovals", 0, 1, 2)},
		gate: {kind: gate, key: oneOf(t, "taint", firstTaint, firstTaint, evictingTaint), expression: healthy, mode: string(v1alpha1.Continuous), limit: oneOf(t, "maxUnavailable", 0, 0, 2, 5)},
	}
	episode := rapid.Custom(func(t *rapid.T) []step {
		return oneOf(t, "episode", specs.typo, specs.failure, specs.restore, specs.typo, specs.deletedCRD, specs.ordinaryWork, specs.failure, specs.deletion)(t)
	})
	return append(fleetOf(specs), slices.Concat(rapid.SliceOfN(episode, 1, 4).Draw(t, "episodes")...)...)
}

// fleetOf starts a history. It waits for the first planner to stop being new, which would excuse much.
func fleetOf(specs correct) []step {
	history := []step{onNodes(fleetNames, 0, func(f *fleet, n *node) { f.join(n) }, "join")}
	for _, kind := range ruleKinds {
		history = append(history, create(specs[kind]))
	}
	return append(history, leader.starts(), pass(takeover), settle)
}

// amid sets some steps in the midst of a fault of the planners or the API server, or of none, and lets all settle.
func amid(t *rapid.T, steps ...step) []step {
	trapped := func(t *rapid.T) (before, after []step) {
		return []step{trapStep(t, oneOf(t, "traffic", writes, writes, leaseNotes, reads))}, nil
	}
	restarted := func(*rapid.T) (before, after []step) { return nil, []step{pass(moments), leader.starts()} }
	before, after := oneOf(t, "setting", plain, plain, plain, trapped, lagging, down, failover, restarted)(t)
	return slices.Concat(before, steps, after, []step{settle})
}

func someNodes(t *rapid.T) []string {
	return rapid.Permutation(fleetNames).Draw(t, "nodes")[:oneOf(t, "how many", 7, 2, 4, 1, 3, 5)]
}

func drawTypo(t *rapid.T, kind v1alpha1.Kind) step {
	typos := []step{edit(kind, func(s *spec) { s.selector = mistypedZone }, "its selector is mistyped")}
	switch kind {
	case labelRule:
		// The rule that has a valueExpression has no `when`, and a value only in its second label.
		typos = append(typos,
			edit(kind, func(s *spec) { s.expression = either(s.expression == kernelVersion, kernelVersion, mistypedGPU) }, "`when` is mistyped"),
			edit(kind, func(s *spec) { s.value = "ture" }, "its value is mistyped"))
	case pool:
		typos = append(typos,
			edit(kind, func(s *spec) { s.expression = mistypedNIC }, "`select` is mistyped"),
			edit(kind, func(s *spec) { s.limit = 1 }, "its count is lowered"))
	default:
		typos = append(typos,
			edit(kind, func(s *spec) { s.expression = mistypedGPU }, "its check is mistyped"),
			edit(kind, func(s *spec) { s.key = evictingTaint }, "its effect becomes NoExecute"))
	}
	return oneOf(t, "typo", typos...)
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (c correct) correction(kind v1alpha1.Kind) step {
	return edit(kind, func(s *spec) { *s = c[kind] }, "it is corrected")
}

func (c correct) typo(t *rapid.T) []step {
	kind := oneOf(t, "kind", ruleKinds...)
	return slices.Concat(amid(t, drawTypo(t, kind)), c.aftermath(t, kind), maybe(t, c.correction(kind)))
}

// failure has probes go blind or GPUs fail, all at once or rolling through the fleet.
func (c correct) failure(t *rapid.T) []step {
	return slices.Concat(amid(t, drawFailure(t)), c.aftermath(t, oneOf(t, "kind", ruleKinds...)),
		maybe(t, onNodes(fleetNames, drawPause(t), (*fleet).mend, "are mended")))
}

func drawPause(t *rapid.T) time.Duration { return oneOf(t, "pause", 0, moments, 4*time.Second) }

func drawFailure(t *rapid.T) step {
	names, pause := someNodes(t), drawPause(t)
	blind := onNodes(names, pause, (*fleet).blind, "report no devices")
	return oneOf(t, "failure", blind, blind, onNodes(names, pause, (*fleet).breakGPU, "report a dead GPU"))
}

func maybe(t *rapid.T, next step) []step {
	if rarely(t, "left as it is") {
		return nil
	}
	return amid(t, next)
}

// aftermath is what people, and time, do about a mistake that may be held.
func (c correct) aftermath(t *rapid.T, kind v1alpha1.Kind) (steps []step) {
	look, approve := ruleStep(kind, (*fleet).look, "has its hold read"), ruleStep(kind, (*fleet).approve, "has that hold approved")
	for range rapid.IntRange(0, 2).Draw(t, "responses") {
		var next []step
		switch oneOf(t, "response", "approve", "spread", "approve late", "raise", "restart", "typo", "replace", "records", "wait", "mend", "upgrade") {
		case "approve":
			next = []step{look, approve}
		case "approve late":
			next = []step{look, oneOf(t, "meanwhile", drawFailure, drawFailure, func(t *rapid.T) step { return drawTypo(t, kind) })(t), pass(time.Second), approve}
		case "spread":
			next = []step{drawFailure(t)}
		case "mend":
			next = []step{onNodes(someNodes(t), 0, (*fleet).mend, "are mended")}
		case "upgrade":
			next = []step{onNodes(someNodes(t), 0, (*fleet).upgrade, "get a new kernel")}
		case "raise":
			next = []step{edit(kind, func(s *spec) { s.maxRemovals = either(kind == gate, 0, len(fleetNames)) }, "maxRemovals is raised")}
		case "typo":
			next = []step{drawTypo(t, kind)}
		case "replace":
			next = []step{onNodes(someNodes(t), 0, (*fleet).replaceNode, "are replaced")}
		case "records":
			next = []step{ruleStep(gate, (*fleet).removeRecords, "has the records of its closed nodes removed")}
		case "wait":
			next = []step{pass(either(rarely(t, "long"), longestWindow, time.Second))}
		default:
			next = []step{leader.ends(t), leader.starts()}
		}
		steps = append(steps, amid(t, next...)...)
	}
	return steps
}

// restore gives the Nodes new UIDs. Either the planners see that, or one starts afterwards, before the probes have
// reported and perhaps before the policies are back.
func (c correct) restore(t *rapid.T) []step {
	restoreNodes := fleetStep((*fleet).restoreNodes, "the Nodes are restored")
	if rarely(t, "planners run") {
		return amid(t, restoreNodes)
	}
	steps := []step{
		fleetStep(func(f *fleet) { f.crash(f.replicas[0]); f.crash(f.replicas[1]) }, "every planner crashes"),
		onNodes(fleetNames, 0, (*fleet).stopReporting, "fall silent"), restoreNodes,
	}
	var policies []step
	if rapid.Bool().Draw(t, "policies are late") {
		for _, kind := range ruleKinds {
			steps = append(steps, ruleStep(kind, (*fleet).deleteRule, "is not restored yet"))
			policies = append(policies, c.comeback(t, kind)...)
		}
	}
	steps = append(steps, leader.starts(), pass(2*time.Second), onNodes(fleetNames, moments, (*fleet).reconnect, "speak again"), settle)
	return append(steps, policies...)
}

// comeback applies a rule that has gone, perhaps after approving its absence.
func (c correct) comeback(t *rapid.T, kind v1alpha1.Kind) (steps []step) {
	if rarely(t, "absence approved") {
		steps = amid(t, fleetStep(func(f *fleet) { f.approveAbsent(kind) }, "the absent %s is approved", kind))
	}
	return append(steps, create(c[kind]), settle)
}

func (c correct) deletedCRD(t *rapid.T) []step {
	kind := oneOf(t, "kind", ruleKinds...)
	return slices.Concat(
		amid(t, ruleStep(kind, (*fleet).beginDeletingCRDOf, "goes with its CRD"), pass(oneOf(t, "finalizing", 0, moments, 5*time.Second)),
			stepf(func(w *world) { w.finishDeletingCRD(kind) }, "the CRD is gone")),
		[]step{fleetStep(func(f *fleet) { f.restoreCRD(kind) }, "the CRD is created again"), settle}, c.comeback(t, kind))
}

func (c correct) deletion(t *rapid.T) []step {
	kind := oneOf(t, "kind", ruleKinds...)
	return append(amid(t, ruleStep(kind, (*fleet).deleteRule, "is deleted")), c.comeback(t, kind)...)
}

// ordinaryWork must never be held. Only a node that leaves the zone can be a removal, if its rule reads devices.
func (c correct) ordinaryWork(t *rapid.T) []step {
	names, pause, kind := someNodes(t), drawPause(t), oneOf(t, "kind", ruleKinds...)
	switch oneOf(t, "work", "rename", "facts", "addition", "churn", "zone") {
	case "rename":
		return amid(t, ruleStep(kind, (*fleet).rename, "is renamed"))
	case "facts":
		return amid(t, onNodes(names, pause, (*fleet).upgrade, "get a new kernel"))
	case "addition":
		return amid(t, edit(labelRule, func(s *spec) { s.secondLabel = true }, "it gains a label"))
	case "churn":
		return amid(t, onNodes(names, pause, (*fleet).replaceNode, "are replaced"))
	default:
		return slices.Concat(amid(t, onNodes(names, pause, (*fleet).leaveZone, "leave the zone")), amid(t, onNodes(names, pause, (*fleet).enterZone, "return")))
	}
}
