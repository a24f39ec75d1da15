package node

import (
	"fmt"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// isForeign reports whether a key is on the node and is not ours.
func (r resolver) isForeign(key ownership.Key) bool {
	_, present := key.ValueOn(r.Node.Node)
	_, ours := r.owners[key]
	return present && !ours
}

// canAssignAll reports whether a proposal may have every key that it wants. If it may not, its wants are withdrawn and
// the rule keeps the keys that it has. But if the key in conflict is one that the rule used to own and has lost, its
// other keys are removed too.
func (r resolver) canAssignAll(p *Proposal) bool {
	for _, w := range p.wants {
		if _, conflict := r.canAssign(p, w); conflict != "" {
			p.State, p.Reason, p.Message = Failed, ReasonConflict, conflict
			_, taken := r.assigned[w.key]
			_, ours := r.owners[w.key]
			lost := slices.Contains(r.before.Rules[p.Rule.ID].Keys, w.key) && (taken || !ours)
			p.wants, p.undecided = nil, !lost
			return false
		}
	}
	return true
}

// canAssign reports whether a proposal may have a key. If it may not, conflict explains why. The conflict is empty when
// the rule has no reason to object, because the key already has the value that it wants or is overridable.
func (r resolver) canAssign(p *Proposal, w want) (granted bool, conflict string) {
	if w.key.Field == pb.Field_FIELD_TAINT {
		return true, "" // Gates may share a taint, and adopt one that someone else added.
	}
	if other, taken := r.precedingRule(p, w.key); taken {
		if other.value == w.value {
			return false, ""
		}
		return false, fmt.Sprintf("%s belongs to the older %s", w.key, other.rule)
	}
	live, _ := w.key.ValueOn(r.Node.Node)
	foreign := r.isForeign(w.key)
	switch first, noted := r.oldestRequest[w.key]; {
	case w.key.Field == pb.Field_FIELD_RESOURCE && slices.Contains(r.Node.GetPluginResources(), w.key.Name):
		return false, fmt.Sprintf("%s belongs to a device plugin", w.key)
	case foreign && w.overridable && (live != w.value || !p.Rule.takeOver):
		return false, ""
	case foreign && !p.Rule.takeOver && live == w.value && !p.allOrNothing:
		return false, ""
	case foreign && !p.Rule.takeOver:
		return false, fmt.Sprintf("%s was set by someone else; remove it, or set takeOver", w.key)
	case noted && first.value != w.value:
		// If this rule took the key over, the key would become ours and the next decision would give it to the older
		// rule, which does not have takeOver.
		return false, fmt.Sprintf("%s was set by someone else, and the older %s wants another value", w.key, first.rule)
	case !r.hasRoom(p, w):
		return false, fmt.Sprintf("%s would take the node's annotations past %d KiB", w.key, sizeLimit(w.key)>>10)
	default:
		return true, ""
	}
}

// precedingRule returns the rule that has precedence over a proposal for a key, if there is one. Creation times are
// whole seconds, so of two rules created in the same second, the one that already owns the key counts as the older.
func (r resolver) precedingRule(p *Proposal, key ownership.Key) (assignment, bool) {
	if existing, taken := r.assigned[key]; taken {
		return existing, true
	}
	owner := r.rules.Get(r.owners[key])
	if owner == nil || owner == p.Rule || !owner.Created.Equal(p.Rule.Created) {
		return assignment{}, false
	}
	for _, other := range r.proposals[slices.Index(r.proposals, p):] {
		if other.Rule == owner && (other.undecided || owner.DryRun || other.wantsKey(key)) {
			value, _ := key.ValueOn(r.Node.Node)
			return assignment{rule: owner.ID, value: value}, true
		}
	}
	return assignment{}, false
}
