package cleanup

import (
	"cmp"
	"errors"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Decide says what should become of a target. Unwritten is what Unwritten gave for the decision before, or nil.
//
//	node                                  no record   record      marked record
//	present, or back on the same machine  Bind        -           Clear
//	back on another machine               Bind        Bind        Clear
//	the same, with deleteIfReplaced       Bind        Mark        Delete at the deadline
//	gone                                  Unbound     Mark        Delete at the deadline
//
// A volume that has come into use since its node went is treated as if it had no record.
func (p *Policy) Decide(t *Target, unwritten *ownership.Binding, nodes *Nodes, now time.Time) Decision {
	if t.Failure != nil || errors.Is(t.Unreadable, ownership.ErrNewerBinding) {
		return Decision{State: Failed}
	}
	var d Decision
	if t.Selected {
		d = p.locate(t, p.known(t, unwritten), nodes, now)
	}
	switch {
	case t.Gone:
		d.State = Ignored
	case t.Unreadable != nil && d.State == Unbound:
		d.State = Failed
	case t.Deleting:
		// Nothing is written to an object on its way out, not even when its node returns.
		if d.Missing || d.State == Bound && t.Recorded.IsStaleFor(p.UID) {
			d.State, d.Deadline = Blocked, time.Time{}
		}
	default:
		if d.Binding == nil && protectsFromOthers(t, nodes) {
			d.Binding = unmarked(t.Recorded)
		}
		d.Label = d.Binding.IsStale() || t.Labelled && t.OthersMarked
		d.Step = p.step(t, d, now)
	}
	d.Approved = p.approval.covers(p.LostAt(t, d))
	return d
}

// protectsFromOthers reports whether a record has to stay although the policy no longer finds the target's node,
// or stopped selecting the target while its node is gone. That may be a typo, and without the record another policy would not wait for this one.
func protectsFromOthers(t *Target, nodes *Nodes) bool {
	b := t.Recorded
	return b != nil && b.TargetUID == t.UID && len(t.OtherPolicies) > 0 && (t.Selected || nodes.lack(b)) && !t.cameIntoUse(b)
}

// cameIntoUse reports whether a volume is alive although the node of its binding is not.
func (t *Target) cameIntoUse(b *ownership.Binding) bool { return t.InUse || b.IsClaimedAnew(t.Claim) }

// Unwritten returns the decision's binding if the target does not record it yet. The caller passes it to the next Decide,
// so that a binding is remembered in a dry run, on a replica that does not lead, and while its write is queued.
func (p *Policy) Unwritten(t *Target, d Decision) *ownership.Binding {
	if d.Binding == nil || same(d.Binding, t.Recorded) {
		return nil
	}
	if p.Mode == v1alpha1.CleanupDisabled {
		return unmarked(d.Binding) // No wait runs while the policy is disabled.
	}
	return d.Binding
}

// known picks the later of the recorded and the unwritten binding, among those that fit the target as it is now.
func (p *Policy) known(t *Target, unwritten *ownership.Binding) *ownership.Binding {
	fits := func(b *ownership.Binding) bool {
		return b != nil && t.NodeKey != "" && b.TargetUID == t.UID && (p.byHostname() && b.Hostname == t.NodeKey || !p.byHostname() && b.Node == t.NodeKey)
	}
	recorded := t.Recorded
	switch {
	case t.Unreadable != nil, !fits(recorded) && !fits(unwritten):
		return nil
	case !fits(unwritten):
		return recorded
	case !fits(recorded):
		return unwritten
	case recorded.NodeUID == unwritten.NodeUID && recorded.IsStaleFor(p.UID), recorded.NodeCreated.After(unwritten.NodeCreated):
		return recorded
	default:
		return unwritten
	}
}

// locate finds the target's node, and so whether the target is Bound, Unbound or Stale.
func (p *Policy) locate(t *Target, known *ownership.Binding, nodes *Nodes, now time.Time) Decision {
	matching := nodes.matching(p, t.NodeKey, known)
	if known == nil {
		if len(matching) != 1 {
			return Decision{State: Unbound, Ambiguous: len(matching) > 1}
		}
		return p.bind(t, matching[0], nil, nodes)
	}
	for _, node := range matching {
		if !nodes.replaces(node, known) {
			return p.bind(t, node, known, nodes)
		}
	}
	if len(matching) > 0 && (!p.Spec.DeleteIfReplaced || t.cameIntoUse(known)) {
		return p.bind(t, matching[0], known, nodes)
	}
	if t.cameIntoUse(known) {
		return Decision{State: Unbound}
	}

	marked := *known
	marked.Claim = cmp.Or(known.Claim, t.Claim)
	if last, found := nodes.cameAndWent(known); found && known.Stale.ReplacedBy == "" {
		marked.NodeUID, marked.NodeCreated, marked.Stale = last.uid, last.created, ownership.StaleMark{}
	}
	if !marked.IsStaleFor(p.UID) {
		marked.Stale = ownership.StaleMark{Since: now.UTC(), PolicyUID: p.UID}
	}
	if len(matching) > 0 && marked.Stale.ReplacedBy == "" {
		marked.Stale.ReplacedBy = matching[0].UID
	}
	d := Decision{State: Stale, Binding: shared(&marked, known), Missing: true, Removed: len(matching) == 0}
	if t.Claim != "" {
		d.RenamedTo = nodes.renamed(known)
	}
	if p.Mode != v1alpha1.CleanupDisabled {
		d.Deadline = marked.Stale.Since.Add(p.grace(marked.Provider))
	}
	return d
}

// bind binds a target to a live node. Known is the binding that it had, if any.
func (p *Policy) bind(t *Target, node *Node, known *ownership.Binding, nodes *Nodes) Decision {
	b := &ownership.Binding{
		TargetUID: t.UID, Node: node.Name, NodeUID: node.UID, NodeCreated: node.Created, Provider: node.Provider, Machine: node.Machine, Claim: t.Claim,
	}
	if b.Cloned = nodes.isCloned(node); p.byHostname() {
		b.Hostname = t.NodeKey
	}
	d := Decision{State: Bound, Replaced: t.Recorded != nil && nodes.isOtherMachine(node, t.Recorded)}
	// An object on its way out keeps its old record, so each restart would count the same return again.
	if known != nil && !t.Gone && !t.Deleting && (known.IsStale() || known.NodeUID != node.UID) {
		d.ReturnedFrom = known
	}
	// A new Node of the same machine may not say everything yet: its provider id comes late.
	if known != nil && !nodes.isOtherMachine(node, known) {
		b.Machine.SystemUUID = cmp.Or(b.Machine.SystemUUID, known.Machine.SystemUUID)
		b.Machine.ProviderID = cmp.Or(b.Machine.ProviderID, known.Machine.ProviderID)
		b.Machine.MachineID = cmp.Or(b.Machine.MachineID, known.Machine.MachineID)
		b.Cloned = b.Cloned || known.Cloned && b.Machine.MachineID == known.Machine.MachineID
	}
	d.Binding = shared(b, t.Recorded)
	return d
}

// step returns the write that makes the target match a decision.
func (p *Policy) step(t *Target, d Decision, now time.Time) Step {
	written := same(d.Binding, t.Recorded) && (d.Label == t.Labelled || d.Binding == nil)
	switch {
	case p.Mode == v1alpha1.CleanupDisabled:
		return ""
	case written && p.isDue(d, now):
		return Delete
	case written:
		return ""
	case d.Binding == nil:
		return Release
	case d.Binding.IsStale():
		return Mark
	case t.Recorded.IsStale() && t.Recorded.TargetUID == t.UID:
		return Clear
	default:
		return Bind
	}
}

// isDue ignores the deadline under Immediate. It is the time of the mark, and the replica that wrote that may have a faster clock.
func (p *Policy) isDue(d Decision, now time.Time) bool {
	return d.State == Stale && (p.Mode == v1alpha1.CleanupImmediate || p.Mode == v1alpha1.CleanupAuto && !now.Before(d.Deadline))
}

// Retire says what to do to a target once its policy has been deleted. The mark goes, as nothing
// waits any more. The rest of the record stays, so that the policy can be applied again.
func (p *Policy) Retire(t *Target) Decision {
	if !t.Recorded.IsStale() || t.Deleting || t.Gone {
		return Decision{}
	}
	return Decision{Step: Clear, Binding: unmarked(t.Recorded), Label: t.Labelled && t.OthersMarked}
}

func unmarked(b *ownership.Binding) *ownership.Binding {
	cleared := *b
	cleared.Stale = ownership.StaleMark{}
	return &cleared
}

func same(a, b *ownership.Binding) bool { return a == b || a != nil && b != nil && *a == *b }

// shared keeps one copy of two equal bindings in memory.
func shared(fresh, held *ownership.Binding) *ownership.Binding {
	if same(fresh, held) {
		return held
	}
	return fresh
}
