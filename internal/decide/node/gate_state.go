package node

import (
	"cmp"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// currentState returns the gate's recorded state, updated for the current rule, boot and hardware.
func (g *gate) currentState(e *Evaluation, rule *Rule) ownership.Gate {
	state := e.inheritedState(rule)
	state.LastMatch = e.nextLastMatch(rule, state.LastMatch)

	if g.nodeCondition == "" {
		state.PassedChecks, state.PassedIn = "", ""
	}
	switch boot := e.Node.GetSystem().GetBootId(); {
	case g.mode != v1alpha1.PerBoot:
		state.Boot, state.Reboot = "", nil
	case state.Boot == "":
		state.Boot = boot
	case boot != "" && boot != state.Boot:
		state.Boot, state.Passed, state.Reboot = boot, false, g.recordReboot(e)
		state.PassedChecks, state.PassedIn = "", ""
	}
	return state
}

// inheritedState returns a gate's recorded state, plus what it takes over from a deleted rule that had the same taint.
//
// Passed and the boot belong to one rule and are not inherited. Closed and LastMatch move with the taint, so that
// renaming a rule does not free its slots, cut a wait short or forget lost hardware.
func (e *Evaluation) inheritedState(rule *Rule) ownership.Gate {
	state := e.before.Rules[rule.ID].Gate
	if state.UID != rule.UID {
		state = ownership.Gate{UID: rule.UID, LastMatch: state.LastMatch, Overridden: state.Overridden}
	}
	if earlier := e.EarlierGates[rule.ID]; e.Node.Record.Node != e.Node.GetUid() {
		state.Closed, state.LastMatch = cmp.Or(state.Closed, earlier.Closed), cmp.Or(state.LastMatch, earlier.LastMatch)
		state.Overridden = cmp.Or(state.Overridden, earlier.Overridden)
	}
	for _, taint := range rule.keys {
		owner := e.owners[taint]
		if left := e.before.Rules[owner].Gate; e.rules.Get(owner) == nil || owner == rule.ID {
			state.Closed, state.LastMatch = cmp.Or(state.Closed, left.Closed), cmp.Or(state.LastMatch, left.LastMatch)
		}
	}
	return state
}
