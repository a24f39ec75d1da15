package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// promptly covers a deleted rule's grace period, a gate's wait and the pause between status writes. It is less than an
// action's deadline, so a node that waits for another's write to time out is late.
const promptly = 7 * time.Second

// calm ends the passing faults, and waits for the cluster to be right. Cursed nodes and silent probes
// stay as they are, which is guarantee 1.
func (w *world) calm() {
	w.traps = nil
	for _, r := range w.replicas {
		if r.alive() {
			r.deaf = false
		}
	}
	if !slices.ContainsFunc(w.replicas[:], (*replica).alive) {
		w.start(0)
	}
	w.connectProbes()
	w.trouble(0, 0)
	deadline := w.recoveredBy.Add(promptly)
	for beat := time.Now(); w.violation == ""; {
		w.sleep(time.Second)
		nodesErr := cmp.Or(w.wrongNode(), w.wrongStatus())
		err := cmp.Or(nodesErr, w.wrongTarget(), w.leaderless())
		switch late := time.Since(deadline); {
		case err == nil:
			return
		case nodesErr != nil && late >= 0, late >= grace:
			w.failf("the cluster is not right in time: %v", err)
		case time.Since(beat) >= 30*time.Second:
			beat = time.Now()
			for _, n := range w.nodes {
				w.heartbeat(n)
			}
		}
	}
}

func (w *world) leaderless() error {
	if w.lease == nil || *w.lease.Spec.HolderIdentity == "" || !w.replicas[w.leader()].alive() {
		return errors.New("no planner leads")
	}
	return nil
}

func (w *world) wrongNode() error {
	if w.fleet != nil {
		return w.fleet.wrongNode()
	}
	if w.health != nil {
		return w.health.wrongNode()
	}
	for name, object := range w.objects["nodes"] {
		n, s := w.nodes[name], stateOf(object)
		// What a planner makes of a silent node depends on what it last heard, if anything.
		believed := []hardware{n.reports.now()}
		if !n.silentSince.IsZero() {
			believed = append(slices.Clone(n.reports.believable()), hardware{})
		}
		v := view{labelRules: w.rules[v1alpha1.KindLabelRule].now(), pools: w.rules[v1alpha1.KindDevicePool].now(), gates: w.rules[v1alpha1.KindReadinessRule].now()}
		v.horizon = time.Now()
		var err error
		for _, v.hardware = range believed {
			if err = expect(v, n, s, w.slotFree).unmet(); err == nil {
				break
			}
		}
		if err != nil && n.curse == "" {
			return fmt.Errorf("node %s: %w", name, err)
		}
	}
	return nil
}

func (e *expectation) unmet() error {
	for key, allowed := range e.allowed {
		if !e.allows(key, e.state.value(key)) {
			return fmt.Errorf("%s is %q, and must be one of %q", key, e.state.value(key), allowed)
		}
	}
	for id := range e.state.record.Rules {
		if !slices.ContainsFunc(e.rules(), func(r rule) bool { return r.id() == id }) {
			return fmt.Errorf("the record still has %s", id)
		}
	}
	return nil
}

// slotFree lets a cursed node hold a slot only if its write may have been applied, or it has the taint already. A taint
// that the record does not account for may hold one too, since that record may have been removed or damaged.
func (w *world) slotFree(r rule) bool {
	return cmp.Or(r.limit, leastLimit) > w.mayKeepSlots()+w.countNodes(func(n *node, s *state) bool {
		closure := s.record.Rules[r.id()].Gate.Closed
		return n.curse != "" && (n.curse != refused || s.has(r.key)) || closure == nil && s.has(r.key) || closure != nil && (closure.WasOpen || closure.Slot)
	})
}

// mayLookClosed reports whether any version of a Node that a planner could believe has a gate's taint, or records a closure.
func (w *world) mayLookClosed(n *node) bool {
	for _, c := range slices.Backward(w.changes) {
		if c.resource != "nodes" || c.object.GetName() != n.name {
			continue
		}
		s := stateOf(c.object)
		if s.isClosed() || slices.ContainsFunc(slices.Collect(maps.Values(s.record.Rules)), func(e entry) bool { return e.Gate.Closed != nil }) {
			return true
		}
		if c.object.storedAt.Before(w.horizon) {
			break
		}
	}
	return false
}

// mayKeepSlots counts the closed Nodes that were deleted lately enough to have a slot still.
func (w *world) mayKeepSlots() (count int) {
	for _, at := range w.closedNodesDeleted {
		if time.Since(at) < longestWindow {
			count++
		}
	}
	return count
}

// awaitKeptSlots makes sure that no slot comes free during the last checks. While deleted Nodes may keep slots, calm cannot
// tell those from the slots of unanswered writes, and so does not wait for either.
func (w *world) awaitKeptSlots() {
	if w.mayKeepSlots() == 0 {
		return
	}
	w.sleep(max(0, time.Until(w.recoveredBy)))
	if time.Since(w.closedNodesDeleted[0]) > window/2 {
		w.sleep(longestWindow)
	}
}

// wrongStatus is guarantee 8's "keeps it current", for every policy.
func (w *world) wrongStatus() error {
	cursed := w.countNodes(func(n *node, _ *state) bool { return n.curse != "" })
	for kind, rules := range w.rules {
		for _, r := range rules.now() {
			live := w.objects[kind.Resource().Resource][r.name]
			selected := w.countNodes(func(_ *node, s *state) bool { return r.selector == "" || s.value(r.selector) == "true" })
			// A node whose removal is held still counts as selected.
			surplus := statusNumber(live, "nodes", "selected") - int64(selected)
			switch {
			case statusNumber(live, "observedGeneration") != live.GetGeneration():
				return fmt.Errorf("the status of %s is of an earlier generation", r.id())
			case kind == v1alpha1.KindCleanupPolicy:
			case r.selector != gpuLabel && (surplus < 0 || surplus > statusNumber(live, "hold", "nodes")):
				return fmt.Errorf("the status of %s does not say that it selects %d nodes", r.id(), selected)
			case !r.dryRun && statusNumber(live, "nodes", "pending") > int64(cursed):
				return fmt.Errorf("the status of %s still has nodes pending", r.id())
			}
		}
	}
	return nil
}

// finish heals everything, and then checks guarantee 7: heartbeats, a restart and the same reports cause no write.
func (w *world) finish() {
	w.logf("everything heals")
	for _, n := range w.nodes {
		w.curse(n, "")
		n.silentSince = time.Time{}
	}
	w.sleep(max(0, time.Until(w.overriddenUntil)))
	w.calm()
	w.awaitRecoveries()
	if w.health.mayAwaitDrivers() {
		w.sleep(driversLoad)
	}
	w.awaitKeptSlots()
	for w.sleep(time.Until(w.staleUntil)); w.violation == ""; {
		w.calm()
		before := w.writes
		// A per-boot gate waits for a condition that is newer than the reboot.
		for _, n := range w.nodes {
			w.heartbeat(n)
		}
		if w.sleep(promptly); w.writes == before {
			break
		}
		if time.Since(w.recoveredBy) > time.Minute {
			w.failf("guarantee 7: the writes never end")
		}
	}

	if w.violation != "" {
		return
	}
	w.checkPlan()

	w.logf("heartbeats, the same reports and a restart")
	before := w.writes
	for _, n := range w.nodes {
		if w.heartbeat(n); w.health != nil {
			w.health.publish(n)
		} else {
			w.report(n, func(*hardware) {})
		}
	}
	w.sleep(0)
	w.start(w.leader())
	if w.sleep(promptly); w.writes > before {
		w.failf("guarantee 7: %d writes when nothing had changed", w.writes-before)
	}
}

// checkPlan wants nothing left to do, unless a dry run has something to preview.
func (w *world) checkPlan() {
	for _, rules := range w.rules {
		if slices.ContainsFunc(rules.now(), func(r rule) bool { return r.dryRun }) {
			return
		}
	}
	var plan *pb.PlanResponse
	r := w.replicas[w.leader()]
	w.unlocked(func() { plan = must(pb.NewPlannerServiceClient(r.conn).Plan(r.ctx, &pb.PlanRequest{})) })
	unheld := func(change *pb.CleanupChange) bool {
		return change.GetHeld() == "" && time.Until(change.GetDue().AsTime()) < time.Hour
	}
	if plan.GetNodes().GetChanging() > 0 || slices.ContainsFunc(plan.GetCleanup().GetChanges(), unheld) {
		w.failf("a second plan is not empty:\n%v", plan)
	}
}

func (w *world) curse(n *node, with fault) {
	if n.curse != "" {
		w.trouble(longestBackOff, recovery)
	}
	n.curse = with
}
