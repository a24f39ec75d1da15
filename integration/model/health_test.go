package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// driversLoad is how long a gate lets a rebooted node fail before its condition becomes False.
const driversLoad = 10 * time.Minute

// health is the oracle for the histories of faults. They have one label rule and at most one gate, and all settles after
// each event. So a planner sees every state of a machine, and the oracle can say what it must remember.
type health struct {
	*world

	label   spec
	records map[string]*healthRecord
	// keptSlots has the Nodes that were deleted while their condition was False. No history lasts the hour that those keep.
	keptSlots []string
}

// healthRecord is what the oracle knows of one node.
type healthRecord struct {
	knowledge
	gateMemory

	// settled is the Node as it was before the present event. fresh is set if that event gave it a new UID.
	settled standing
	fresh   bool
	// newer is set if the Node is newer than the gate, and unproven while it may not have passed since the gate selected it.
	newer, unproven bool
	override        string
}

// standing is the three things on a Node that these histories follow.
type standing struct {
	labelled, closed bool
	condition        string
}

func standingOf(s *state) standing {
	return standing{s.has(gpuLabel), s.has(firstTaint), s.value(healthCondition)}
}

// gateMemory is what the gate must remember of a node, and what it may.
type gateMemory struct {
	lossMemory

	// inUse is set once the node has passed, and been open, under its present UID.
	inUse bool
	// passed has the checks that the gate surely knows the node to have passed, and mayHavePassed all that it may.
	passed        string
	mayHavePassed map[string]bool
	// passedIn is the last boot in which the node surely passed.
	passedIn int
}

// lossMemory is the part of a gateMemory that an acceptance ends.
type lossMemory struct {
	// anchored is set once the gate has selected the node by a label that its hardware visibly earned.
	anchored, mayBeAnchored bool
	// These two are for recovery: Manual.
	awaitsAccept, mayAwaitAccept bool
	mayHaveFailed                bool
	// culprits has, for each check that fails on a closed node, the devices that were at fault when they were last seen.
	culprits map[string]map[int]part
}

func (h *health) gate() (rule, bool) { return h.find(gate, "x") }

func (s spec) checks() []string {
	return slices.DeleteFunc([]string{s.expression, s.secondCheck}, func(check string) bool { return check == "" })
}

func (s spec) checksText() string { return strings.Join(s.checks(), "\n") }

// cap is maxUnavailable. On three nodes the default is 10% with a nodeCondition, and otherwise its floor.
func (s spec) cap() int { return cmp.Or(s.limit, either(s.nodeCondition, 1, leastLimit)) }

// settle waits until the cluster is right, and then learns from how the planner used what room it had.
func (h *health) settle() {
	h.calm()
	for name, r := range h.records {
		r.learn(h, standingOf(stateOf(h.objects["nodes"][name])))
	}
}

// awaitRecovery makes sure that even a write which changes only the record has landed.
func (h *health) awaitRecovery() {
	h.sleep(time.Second)
	h.calm()
	h.sleep(max(0, time.Until(h.recoveredBy)))
}

// mayAwaitDrivers reports whether the gate may be giving a rebooted node time to load its drivers, before it calls for a repair.
func (r *healthRecord) mayAwaitDrivers() bool {
	return r.boot != r.passedIn && r.settled.condition != "False"
}

// mayAwaitDrivers reports whether that is so for any closed node. The receiver is nil in the other sorts of history.
func (h *health) mayAwaitDrivers() bool {
	return h != nil && slices.ContainsFunc(slices.Collect(maps.Values(h.records)), func(r *healthRecord) bool {
		return r.settled.condition == "Unknown" && r.mayAwaitDrivers()
	})
}

func (r *healthRecord) learn(h *health, now standing) {
	g, exists := h.gate()
	selected, maybeSelected := r.selection(g, now.labelled)
	if r.settled, r.fresh = now, false; !exists {
		return
	}
	if selected {
		r.raise(&r.atLeast)
	} else {
		r.unproven = r.newer
	}
	r.mayBeAnchored = r.mayBeAnchored || now.labelled
	r.anchored = r.anchored || now.labelled && r.picture(broken, invisible, r.atMost).satisfies(h.label.expression)

	result, judged := r.evaluateAll(g.checks()), selected && r.override == ""
	if maybeSelected && r.override == "" {
		if result.mayPass {
			assign(&r.mayHavePassed, g.checksText(), true, true)
			r.passed = either(r.passed == g.checksText(), r.passed, "")
		}
		// An override can end while the checks have no result. The node then stays open, but its failure is not forgotten.
		remembered := now.closed || result.mayBeUnknown
		r.mayHaveFailed = remembered && r.mayHaveFailed || now.closed && result.mayFail
		r.mayAwaitAccept = remembered && r.mayAwaitAccept || now.closed && g.manual && result.mayFail
	}
	switch {
	case !judged:
		r.inUse, r.passed, r.awaitsAccept, r.culprits = false, "", false, nil
	case now.closed:
		r.awaitsAccept = r.awaitsAccept || g.manual && r.inUse && result.surelyFails()
		r.noteCulprits(g)
	case result.surelyPasses():
		r.inUse, r.unproven, r.passed, r.culprits = true, false, either(g.nodeCondition, g.checksText(), ""), nil
		r.passedIn = r.boot
	default:
		r.culprits = nil
	}
}

// isOutOfSight reports whether a device's fault would no longer show, although the probe can read all that is there.
func (k *knowledge) isOutOfSight(i int) bool {
	d := k.devices[i]
	return d.gone || !isGPU(i) && !d.unreadable && (d.unbound || d.held)
}

func (r *healthRecord) noteCulprits(g rule) {
	for _, check := range g.checks() {
		culprits := map[int]part{}
		if r.failsAsLastSeen(check) {
			maps.Copy(culprits, r.culprits[check])
		}
		for i, d := range r.devices {
			if p := r.visible(i); !r.isOutOfSight(i) {
				atFault := p.dead || p.unbound || p.ports != nil && d.rate < fullRate
				assign(&culprits, i, p, atFault && r.evaluate(check).surelyFails())
			}
		}
		assign(&r.culprits, check, culprits, true)
	}
}

// failsAsLastSeen reports whether a check would fail if the culprits that have gone out of sight were still as they were.
func (r *healthRecord) failsAsLastSeen(check string) bool {
	p, anyHidden := r.picture(perfect, perfect, r.atLeast), false
	for i, last := range r.culprits[check] {
		if r.isOutOfSight(i) {
			p[i], anyHidden = last, true
		}
	}
	return anyHidden && !p.satisfies(check)
}
