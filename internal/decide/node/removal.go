package node

import (
	"fmt"
	"slices"
	"strconv"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Permission says whether a rule's removals may go ahead.
type Permission uint8

// The permissions.
const (
	Allowed Permission = iota
	// Counting means that it is not yet known how many nodes are due a removal. The node's keys stay for now.
	Counting
	// OnHold means that too many nodes are due one.
	OnHold
)

// RemovalVerdict is the part of a Verdict that maxRemovals needs.
type RemovalVerdict struct {
	// Carries is set when the node's record lists a key of the rule, or one that the rule is taking over from another, or
	// the rule is due a removal.
	Carries bool
	// Due is set when the rule calls for a removal on the node, or would if it were not a dry run.
	Due bool
	// Permission is the answer that the removal got. A dry run does not ask.
	Permission Permission
	// Unknown is set when the node carries the rule's keys, and the rule cannot decide until the node's probe reports.
	Unknown bool
	// EditPending is set when the rule's latest edit may still change a key of ours on the node.
	EditPending bool
}

// isRemoval reports whether giving one of our keys a new value, or none, counts against a rule's maxRemovals.
//
// What follows from an edit, from an absent rule or from a report of devices counts, because one mistake in any of
// those reaches every node at once. Additions, values that follow the facts, and what follows from a NICPolicy's
// change do not.
func (r resolver) isRemoval(p *Proposal, key ownership.Key, to *string) bool {
	edited := r.editPendingOn(p.Rule, key)
	switch {
	case key.Field == pb.Field_FIELD_TAINT:
		return to == nil && edited && p.Rule.stage == StageTaints && !p.Selected && !r.passes(p.Rule)
	case !edited && p.Rule.readsDevices && r.devicesChangeOnPurpose():
		return false
	case to == nil:
		return edited || p.Rule.readsDevices
	case key.Field == pb.Field_FIELD_RESOURCE:
		// The record's count matters too, so that repairing a resource which someone else has raised is not a removal.
		text, _ := key.ValueOn(r.Node.Node)
		live, _ := strconv.Atoi(text)
		next, _ := strconv.Atoi(*to)
		if p.Rule.stage == StageLabels {
			return next < live && (edited || p.Rule.readsDevices)
		}
		return next < min(live, len(r.before.Rules[r.owners[key]].Devices))
	default:
		return key.Field == pb.Field_FIELD_LABEL && edited && (!p.wantsKey(key) || !p.Rule.valueIsUnedited(key))
	}
}

// passes reports whether the node is known to pass a gate that no longer selects it.
func (e *Evaluation) passes(rule *Rule) (passed bool) {
	if logic, isGate := rule.logic.(*gate); isGate {
		e.paced(rule, func() { passed = logic.runChecks(e, e.before.Rules[rule.ID].Gate).passed() })
	}
	return passed
}

// responsibleFor returns the rules for which a change is a removal. A rule that was deleted on purpose has no proposal,
// so it is never among them.
func (r resolver) responsibleFor(change *pb.Change) (responsible []*Proposal) {
	key := keyOf(change)
	owner, ours := r.owners[key]
	if !ours || change.From == nil {
		return nil
	}
	if key.Field == pb.Field_FIELD_TAINT {
		// Gates may share a taint, and an open one lifts it as soon as the others let go.
		for _, p := range r.proposals {
			if slices.Contains(r.before.Rules[p.Rule.ID].Keys, key) && r.isRemoval(p, key, change.To) {
				responsible = append(responsible, p)
			}
		}
		return responsible
	}
	// A value changes either because the rule that sets it was edited, or because its owner gave it up to another rule.
	// If both are true, it is the owner's edit that set the change off.
	candidates := []string{change.GetRule(), owner}
	if p := r.proposalOf(owner); p != nil && !p.Rule.Absent && !p.undecided && !p.wantsKey(key) {
		slices.Reverse(candidates)
	}
	for _, id := range candidates {
		if p := r.proposalOf(id); p != nil && r.isRemoval(p, key, change.To) {
			return []*Proposal{p}
		}
	}
	return nil
}

func (r resolver) proposalOf(id string) *Proposal {
	if i := slices.IndexFunc(r.proposals, func(p *Proposal) bool { return p.Rule.ID == id }); i >= 0 {
		return r.proposals[i]
	}
	return nil
}

// withholdRemovals asks permission for each removal among some changes. It returns the changes that may go ahead, and
// leaves the keys of the others as they are.
func (r resolver) withholdRemovals(changes []*pb.Change) []*pb.Change {
	var withheldBy map[*pb.Change]*Proposal
	for _, change := range changes {
		for _, p := range r.responsibleFor(change) {
			if !p.Removal.Due && r.mayRemove != nil {
				p.Removal.Permission = r.mayRemove(p.Rule)
			}
			if p.Removal.Due = true; p.Removal.Permission != Allowed {
				withheldBy = withEntry(withheldBy, change, p)
			}
		}
	}
	if withheldBy == nil {
		return changes
	}

	// A verdict's message names the first change that is withheld. It must be the same one at each decision, or the
	// rule's status would be rewritten for nothing.
	slices.SortFunc(changes, byKey)
	var allowed []*pb.Change
	for _, change := range changes {
		p := withheldBy[change]
		if p == nil {
			p = r.withheldPoolOf(change)
		}
		if p == nil {
			allowed = append(allowed, change)
		} else {
			r.withhold(change, p)
		}
	}
	return allowed
}

// withheldPoolOf returns the pool whose withheld removal keeps a change from being made too. A pool's resource and
// annotation must describe the same devices, so neither changes without the other.
func (r resolver) withheldPoolOf(change *pb.Change) *Proposal {
	owner, ours := r.owners[keyOf(change)]
	for _, id := range []string{change.GetRule(), owner} {
		if p := r.proposalOf(id); ours && p != nil && p.Rule.stage == StageResources && p.Removal.Permission != Allowed {
			return p
		}
	}
	return nil
}

// withhold takes back a change that the resolver has made, so that the key keeps its value and its place in the record.
func (r resolver) withhold(change *pb.Change, responsible *Proposal) {
	key, setter := keyOf(change), r.proposalOf(change.GetRule())
	if change.To != nil {
		setter.entry.Keys = slices.DeleteFunc(setter.entry.Keys, func(granted ownership.Key) bool { return granted == key })
		delete(setter.entry.ValueDigests, key)
		delete(r.assigned, key)
		setter.markWithheld(change, responsible.Removal.Permission)
	}
	responsible.markWithheld(change, responsible.Removal.Permission)

	owner := r.owners[key]
	if key.Field == pb.Field_FIELD_TAINT {
		owner = responsible.Rule.ID
	}
	holder, before := r.proposalOf(owner), r.before.Rules[owner]
	if holder == nil { // The owner was deleted, so the key passes to the rule that wants it, with the value that it has.
		holder = setter
	}
	r.retainKey(holder, key, before)
	holder.entry.Pool, holder.entry.Gate = before.Pool, before.Gate

	if responsible.Removal.Permission == OnHold {
		r.decision.HeldRemovals = append(r.decision.HeldRemovals, change)
	} else {
		r.decision.AwaitsCount = true
	}
}

// markWithheld reports a withheld change in the verdict. A hold takes precedence even over a failure such as a pool's
// shortfall, which has the same cause.
func (p *Proposal) markWithheld(change *pb.Change, permission Permission) {
	if permission != OnHold || p.Reason == ReasonMaxRemovals {
		return
	}
	effect := "be removed (" + change.GetReason() + ")"
	if change.To != nil {
		effect = fmt.Sprintf("change from %.64q to %.64q", change.GetFrom(), change.GetTo())
	}
	p.State, p.Reason = Held, ReasonMaxRemovals
	p.Message = fmt.Sprintf("held by maxRemovals: %s would %s", keyOf(change), effect)
}

// predictRemoval notes whether a rule in dry run would be due a removal if it were enforced.
func (r resolver) predictRemoval(p *Proposal) {
	for _, key := range r.before.Rules[p.Rule.ID].Keys {
		var to *string
		if i := slices.IndexFunc(p.wants, func(w want) bool { return w.key == key }); i >= 0 {
			to = &p.wants[i].value
		}
		live, present := key.ValueOn(r.Node.Node)
		if _, ours := r.owners[key]; ours && present && (to == nil || *to != live) && r.isRemoval(p, key, to) {
			p.Removal.Due = true
		}
	}
}

// finishRemovalVerdict fills in the rest of a proposal's RemovalVerdict, once every key has been resolved.
func (e *Evaluation) finishRemovalVerdict(p *Proposal, before ownership.Entry) {
	removal := &p.Removal
	isOurs := func(key ownership.Key) bool {
		_, ours := e.owners[key]
		return ours
	}
	undecided := p.undecided || len(p.unoffered) > 0
	removal.Carries = len(before.Keys) > 0 || removal.Due || slices.ContainsFunc(p.entry.Keys, isOurs)
	removal.Unknown = removal.Carries && undecided && p.State == Unknown
	// A rule that loses a key to an older one changes its value when that one is deleted, as in a rename.
	losesKey := p.Reason == ReasonConflict && (removal.Carries || slices.ContainsFunc(p.Rule.keys, isOurs) || slices.ContainsFunc(p.wants, func(w want) bool { return isOurs(w.key) }))
	if mayChange := removal.Due || undecided && removal.Carries || losesKey; mayChange && !p.Rule.Absent && e.editPending(p.Rule) {
		removal.EditPending = true
		e.rememberPendingEdit(p)
	}
	if p.Reason == ReasonMaxRemovals {
		p.Changing = slices.ContainsFunc(e.decision.Changes, func(change *pb.Change) bool { return change.GetRule() == p.Rule.ID })
	}
}
