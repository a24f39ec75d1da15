package model

import (
	"fmt"
	"slices"
)

// allowed lists each way in which a Node may stand once the present event has been acted on.
func (h *health) allowed(name string) (all []standing) {
	r := h.records[name]
	g, exists := h.gate()
	for _, labelled := range r.allowedLabel(h.label) {
		selected, maybeSelected := r.selection(g, labelled)
		if !exists || !selected {
			all = append(all, standing{labelled, false, absent})
		}
		if exists && !selected && r.evaluate(h.label.expression).mayBeUnknown {
			// Guarantee 2: the selector has no answer.
			all = append(all, standing{labelled, r.settled.closed, either(g.nodeCondition, r.settled.condition, absent)})
		}
		if exists && maybeSelected {
			mayLackSlot := len(h.closedNodesDeleted)+h.countNodes(func(n *node, s *state) bool { return n.name != name && s.isClosed() }) >= g.cap()
			for _, closed := range r.allowedTaint(g, mayLackSlot) {
				for _, condition := range r.allowedCondition(g, closed, mayLackSlot) {
					all = append(all, standing{labelled, closed, condition})
				}
			}
		}
	}
	return all
}

// choices returns the values of a flag that may be set, clear, or either.
func choices(mayBeSet, mayBeClear bool) []bool {
	return slices.DeleteFunc([]bool{true, false}, func(set bool) bool { return !either(set, mayBeSet, mayBeClear) })
}

// allowedLabel lets a NIC that a pod holds keep a label on the node, but not earn it.
func (r *healthRecord) allowedLabel(label spec) []bool {
	if result := r.evaluate(label.expression); r.settled.labelled {
		return choices(result.mayPass || result.mayBeUnknown, result.mayFail)
	}
	earned := r.picture(broken, invisible, r.atMost).satisfies(label.expression)
	return choices(earned, !earned)
}

// selection is guarantee 5. The label rule is never edited, so only a loss takes the label from a node that had earned it.
func (r *healthRecord) selection(g rule, labelled bool) (surely, maybe bool) {
	surely = g.selector == "" || labelled || r.anchored
	return surely, surely || r.mayBeAnchored || r.settled.labelled
}

func (r *healthRecord) allowedTaint(g rule, mayLackSlot bool) []bool {
	if r.override != "" {
		return []bool{r.override == "closed"}
	}
	result, mayClose, mayOpen := r.evaluateAll(g.checks()), false, false
	// A new Node is closed until it first passes, and needs no slot for that.
	mayStayOpen := !r.settled.closed && !r.fresh
	if result.mayFail {
		mayClose, mayOpen = true, mayStayOpen && mayLackSlot
	}
	if result.mayBeUnknown {
		mayClose, mayOpen = mayClose || r.settled.closed || r.unproven, mayOpen || mayStayOpen
	}
	if result.mayPass {
		mustStayClosed := r.awaitsAccept || slices.ContainsFunc(g.checks(), r.failsAsLastSeen)
		mayClose, mayOpen = mayClose || mustStayClosed || r.mayStayClosed(), mayOpen || !mustStayClosed
	}
	return choices(mayClose, mayOpen)
}

// mayStayClosed reports whether a gate has any reason to keep a passing node closed. A cloud's NIC is never one.
func (r *healthRecord) mayStayClosed() bool {
	for i := range r.devices {
		if r.mayHaveFailed && r.atMost[i].present && (r.isOutOfSight(i) || r.knownDead[i]) {
			return true
		}
	}
	return r.mayAwaitAccept
}

// allowedCondition allows False only on a closed node that passed the present checks and then failed them.
func (r *healthRecord) allowedCondition(g rule, closed, mayLackSlot bool) []string {
	result := r.evaluateAll(g.checks())
	hasFailed := result.mayFail || r.mayStayClosed() || result.mayBeUnknown && r.settled.condition == "False"
	switch {
	case !g.nodeCondition:
		return []string{absent}
	case !closed:
		return []string{"True"}
	case r.override != "" || !r.mayHavePassed[g.checksText()] || !hasFailed:
		return []string{"Unknown"}
	case r.passed == g.checksText() && result.surelyFails() && !mayLackSlot && !r.mayAwaitDrivers():
		return []string{"False"}
	default:
		return []string{"False", "Unknown"}
	}
}

func (h *health) wrongNode() error {
	for name, live := range h.objects["nodes"] {
		if now, allowed := standingOf(stateOf(live)), h.allowed(name); !slices.Contains(allowed, now) {
			return fmt.Errorf("node %s is %+v, and must be one of %+v", name, now, allowed)
		}
	}
	return nil
}

// onTheWay lists how a Node may stand for a moment, while the planner waits for its report or counts the fleet.
func (h *health) onTheWay(name string, before standing) (all []standing) {
	r := h.records[name]
	g, exists := h.gate()
	if exists && r.unproven {
		all = append(all, standing{before.labelled, true, either(g.nodeCondition, "Unknown", absent)})
	}
	switch {
	case !g.nodeCondition:
	case !before.closed:
		all = append(all, standing{before.labelled, false, "True"})
	case !r.mayHavePassed[g.checksText()]:
		all = append(all, standing{before.labelled, true, "Unknown"})
	}
	return all
}

// judgeNode lets a write move each key only to where it may end up, so that not even a flicker goes unnoticed.
func (h *health) judgeNode(n *node, p write) {
	before, after := standingOf(p.before), standingOf(p.after)
	allowed := append(h.allowed(n.name), h.onTheWay(n.name, before)...)
	wrong := func(part func(standing) string) bool {
		return part(before) != part(after) && !slices.ContainsFunc(allowed, func(s standing) bool { return part(s) == part(after) })
	}
	switch {
	case wrong(func(s standing) string { return fmt.Sprint(s.labelled) }),
		wrong(func(s standing) string { return fmt.Sprint(s.closed) }),
		wrong(func(s standing) string { return s.condition }):
		h.failf("node %s went from %+v to %+v, and may only go to one of %+v", n.name, before, after, allowed)
	case after.condition == "False" && !after.closed:
		h.failf("node %s is open, and its condition is False", n.name)
	case after.condition == "False" && before.condition != "False":
		h.judgeCap()
	}
}

// judgeCap is guarantee 11 for a repairer: it is given no more nodes than the cap, with those that it has deleted.
func (h *health) judgeCap() {
	given := slices.Clone(h.keptSlots)
	for name, live := range h.objects["nodes"] {
		if stateOf(live).value(healthCondition) == "False" {
			given = append(given, name)
		}
	}
	if g, _ := h.gate(); len(given) > g.cap() {
		h.failf("guarantee 11: the condition is or was False on %v, which passes the cap of %d", given, g.cap())
	}
}
