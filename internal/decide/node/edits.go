package node

import (
	"slices"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// editPending reports whether a rule's latest edit may not have taken effect on the node yet. Until it has, a change of
// value is put down to the edit. Afterwards it is put down to the facts, such as a new kernel after a reboot.
//
// The record does not say which version of a rule wrote it, because every edit would then cause a write to every node.
func (f *Facts) editPending(rule *Rule) bool {
	switch {
	case !rule.Edited:
		return false
	case !f.Memory.decidedBy(rule):
		return true
	default:
		return slices.Contains(f.Memory.pendingEdits, rule.ID)
	}
}

// decidedBy reports whether the last decision used this version of a rule.
func (m Memory) decidedBy(rule *Rule) bool {
	return m.rules != nil && rule.SameVersion(m.rules.Get(rule.ID))
}

// editPendingOn is editPending for one key. While an edit is held on some of a rule's keys, the others go on following
// the facts.
func (f *Facts) editPendingOn(rule *Rule, key ownership.Key) bool {
	return f.editPending(rule) && (!f.Memory.decidedBy(rule) || !slices.Contains(f.Memory.upToDate[rule.ID], key))
}

// rememberPendingEdit notes that a rule's latest edit has not wholly taken effect, and the keys on which it has.
func (e *Evaluation) rememberPendingEdit(p *Proposal) {
	var upToDate []ownership.Key
	for _, key := range e.before.Rules[p.Rule.ID].Keys {
		live, present := key.ValueOn(e.Node.Node)
		isAsWanted := present && slices.ContainsFunc(p.wants, func(w want) bool { return w.key == key && w.value == live })
		if !e.editPendingOn(p.Rule, key) || isAsWanted && !slices.Contains(p.unoffered, key) {
			upToDate = append(upToDate, key)
		}
	}
	memory := &e.decision.Memory
	memory.pendingEdits, memory.upToDate = append(memory.pendingEdits, p.Rule.ID), withEntry(memory.upToDate, p.Rule.ID, upToDate)
}

// PendingEdits returns the IDs of the rules whose latest edit had not taken effect on the node at its last decision.
func (m Memory) PendingEdits() []string { return m.pendingEdits }

// MemoryOfEdits returns the Memory of a node that was last decided on under the given rules, with those pending edits.
func MemoryOfEdits(rules *Rules, pendingEdits []string) Memory {
	return Memory{rules: rules, pendingEdits: pendingEdits}
}

// valueSource is a fixed value or an expression, as a spec gives it.
type valueSource struct {
	value      string
	expression v1alpha1.Expression
}

// NoteUneditedValues notes the values that an edit leaves as the earlier version of the rule had them. A change to one of
// those follows the facts, even on a node that was rebooting when the edit was made. tookEffect says whether the earlier
// version had taken effect on the fleet; if not, the values that it changed still count as edited.
func (r *Rule) NoteUneditedValues(earlier *Rule, tookEffect bool) {
	for key, source := range r.valueSources {
		if before, had := earlier.valueSources[key]; had && before == source && (tookEffect || slices.Contains(earlier.uneditedValues, key)) {
			r.uneditedValues = append(r.uneditedValues, key)
		}
	}
}
