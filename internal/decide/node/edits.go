package node

import "slices"

// editPending reports whether a rule's latest edit may not have taken effect on the node yet. Until it has, a change of
// value is put down to the edit. Afterwards it is put down to the facts, such as a new kernel after a reboot.
//
// The record does not say which version of a rule wrote it, because every edit would then cause a write to every node.
func (f *Facts) editPending(rule *Rule) bool {
	switch {
	case !rule.Edited:
		return false
	case f.Memory.rules == nil || !rule.SameVersion(f.Memory.rules.Get(rule.ID)):
		return true
	default:
		return slices.Contains(f.Memory.pendingEdits, rule.ID)
	}
}

// PendingEdits returns the IDs of the rules whose latest edit had not taken effect on the node at its last decision.
func (m Memory) PendingEdits() []string { return m.pendingEdits }

// MemoryOfEdits returns the Memory of a node that was last decided on under the given rules, with those pending edits.
func MemoryOfEdits(rules *Rules, pendingEdits []string) Memory {
	return Memory{rules: rules, pendingEdits: pendingEdits}
}
