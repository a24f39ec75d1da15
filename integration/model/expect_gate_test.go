package model

import (
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// stance is a set of things that a gate may do about a taint. It has several where the guarantees leave room.
type stance uint8

const (
	ignores stance = 1 << iota
	holds
	closes
	opens
)

func (s stance) may(other stance) bool { return s&other != 0 }

// resolveTaint returns the values that a gate's taint may have.
func (e *expectation) resolveTaint(key string) (allowed []string) {
	present := e.state.has(key)
	mayClose, mayHold, mayOpen := false, e.awaitsSuccessor(key), e.state.isOurs(key)
	mustClose, mustHold, mustOpen := false, mayHold, mayOpen
	for _, r := range e.gates {
		s := e.stanceOn(r, key)
		mayClose, mayHold, mayOpen = mayClose || s.may(closes), mayHold || s.may(holds), mayOpen || s.may(opens)
		mustClose, mustHold, mustOpen = mustClose || s == closes, mustHold || !s.may(ignores|opens), mustOpen || s == opens
	}
	if mayClose || present && (mayHold || !mustOpen) {
		allowed = append(allowed, "")
	}
	if !mustClose && (!present || mayOpen && !mustHold) {
		allowed = append(allowed, absent)
	}
	return allowed
}

// resolveTaintWithoutRecord is resolveTaint for a node whose record is damaged. A continuous gate still closes it when it
// fails, as does an override. Nothing opens it, since the record may have said that it has lost hardware.
func (e *expectation) resolveTaintWithoutRecord(key string) []string {
	mayClose, mustClose := false, false
	for _, r := range e.gates {
		if r.key == key && r.enforces() {
			s := e.stance(r)
			mayClose, mustClose = mayClose || s.may(closes), mustClose || s == closes
		}
	}
	switch {
	case mustClose:
		return []string{""}
	case mayClose:
		return []string{"", e.state.value(key)}
	default:
		return []string{e.state.value(key)}
	}
}

func (e *expectation) stanceOn(r rule, key string) stance {
	owned := e.state.owns(r.id(), key)
	switch {
	case r.dryRun && owned:
		return holds
	case r.dryRun, r.key != key && !owned:
		return ignores
	}
	s := e.stance(r)
	if r.key != key && s.may(closes|opens) { // The rule has been given another taint.
		s = s&holds | ignores
	}
	return s
}

func (e *expectation) stance(r rule) stance {
	selected, uncertain := e.selects(r)
	_, recorded := e.state.record.Rules[r.id()]
	// Guarantee 5: lost hardware takes no node out of a gate.
	anchor := e.node.anchors[r.uid]
	selected = selected || anchor.selected > 0 && (!e.known() || e.hardware.gpus < anchor.selected)

	s := holds
	if r.expression != uncompilable {
		s = e.stanceIfOverridden(r)
	}
	switch {
	case selected, r.expression == uncompilable && recorded:
		return s
	case uncertain && !recorded && !e.mayInherit():
		return holds
	case uncertain:
		return s | holds
	// A loss that took the label away may be out of sight.
	case r.selector == gpuLabel && (e.mayHaveLost() || (recorded || e.mayInherit()) && (!e.known() || e.hardware.handedOver)):
		return s | ignores
	default:
		return ignores
	}
}

func (e *expectation) mayBeOverridden(r rule) bool {
	return r.name == "x" && e.horizon.Before(e.state.override.Until)
}

func (e *expectation) stanceIfOverridden(r rule) (s stance) {
	if e.mayBeOverridden(r) {
		s = map[string]stance{"open": opens, "closed": closes}[e.state.override.State]
	}
	if s == 0 || !time.Now().Before(e.state.override.Until) {
		s |= e.stanceIfSelected(r)
	}
	return s
}

// mayInherit reports whether a gate may take its state from an earlier Node of the same machine, having none on this one.
func (e *expectation) mayInherit() bool {
	return e.node.registrations > 1 && e.state.record.Node != e.state.uid
}

func (e *expectation) mayHaveLost() bool {
	h := e.hardware
	return e.known() && (h.gpus-h.dead < e.node.most.gpus || h.nics < e.node.most.nics)
}

func (e *expectation) stanceIfSelected(r rule) (s stance) {
	gate, waitsOver := e.state.gate(r), e.slotFree != nil
	mayPass, mayFail := e.verdict(r)
	if mayPass {
		s = opens
		if e.node.anchors[r.uid].closed > e.hardware.gpus {
			s = closes // Guarantee 5: lost hardware opens no gate.
		} else if e.wasClosed(r) && r.waits && !waitsOver || (e.wasClosed(r) || gate.Overridden != nil || e.mayInherit()) && r.expression != conditionOnly && e.mayHaveLost() {
			s |= closes
		}
	}
	switch awaited := !gate.Passed && (e.state.created.After(r.created) || gate.Reboot != nil); {
	case mayPass && !mayFail:
		return s
	case r.mode != string(v1alpha1.Continuous) && gate.Passed && gate.Closed == nil:
		return s | holds
	case !mayFail && !awaited:
		return holds
	case gate.Closed != nil || e.state.has(r.key) || !e.inUse(r):
		return s | closes
	case !waitsOver || !e.slotFree(r):
		return s | closes | ignores
	default:
		return s | closes
	}
}

// verdict gives neither for unknown, and both where it hangs on what a planner happened to see.
func (e *expectation) verdict(r rule) (mayPass, mayFail bool) {
	h := e.hardware
	switch {
	case r.expression == conditionOnly:
		return e.state.ready, !e.state.ready || e.state.gate(r).Reboot != nil
	case !e.known():
		return false, false
	case r.expression == allRespond:
		return h.dead == 0, h.dead > 0
	default:
		return h.dead == 0 && h.gpus >= e.state.baseline(gpuModel) && h.nics >= e.state.baseline(nicModel), e.mayHaveLost()
	}
}

// wasClosed reports whether the record has a closure that the gate could call its own, or inherit.
func (e *expectation) wasClosed(r rule) bool {
	for id, entry := range e.state.record.Rules {
		if entry.Gate.Closed != nil && (id == r.id() || slices.Contains(entry.Keys, r.key)) {
			return true
		}
	}
	return false
}

// inUse reports whether closing the untainted node takes a slot under maxUnavailable.
func (e *expectation) inUse(r rule) bool {
	gate := e.state.gate(r)
	return gate.Passed || gate.Reboot == nil && (e.state.created.Before(r.created) || time.Since(e.state.created) >= 10*time.Minute)
}
