package node

import (
	"cmp"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// resume returns the gate's recorded state, brought up to date with the rule, the boot and the hardware.
func (g *gate) resume(p *Evaluation, rule *Rule) ownership.Gate {
	state := p.inherited(rule)
	state.LastMatch = p.nextBasis(rule, state.LastMatch)

	switch boot := p.Node.GetSystem().GetBootId(); {
	case g.mode != v1alpha1.PerBoot:
		state.Boot, state.Reboot = "", nil
	case state.Boot == "":
		state.Boot = boot
	case boot != "" && boot != state.Boot:
		state.Boot, state.Passed, state.Reboot = boot, false, g.noteReboot(p)
	}
	return state
}

// inherited returns a gate's recorded state, with what it takes over from a deleted rule that has
// its taint. Markers are each rule's own. A closure and its basis go with the taint, so that
// renaming a rule neither frees its budget, cuts a wait short nor forgets lost hardware.
func (p *Evaluation) inherited(rule *Rule) ownership.Gate {
	state := p.before.Rules[rule.ID].Gate
	if state.UID != rule.UID {
		state = ownership.Gate{UID: rule.UID, LastMatch: state.LastMatch}
	}
	for _, taint := range rule.keys {
		owner := p.owners[taint]
		if left := p.before.Rules[owner].Gate; p.rules.Get(owner) == nil || owner == rule.ID {
			state.Closed, state.LastMatch = cmp.Or(state.Closed, left.Closed), cmp.Or(state.LastMatch, left.LastMatch)
		}
	}
	return state
}
