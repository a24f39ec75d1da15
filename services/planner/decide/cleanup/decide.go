package cleanup

import (
	"cmp"
	"errors"
	"time"

	"github.com/nodemuster/nodemuster/services/policy"
)

// Decide says what should become of a target. Unwritten is what Unwritten gave for the decision before, or nil.
//
//	node                                  no record   record      marked record
//	present, or back on the same machine  Bind        -           Clear
//	back on another machine               Bind        Bind        Clear
//	the same, with deleteIfReplaced       Bind        Mark        Delete at the deadline
//	gone                                  Unbound     Mark        Delete at the deadline
func (p *Policy) Decide(t *Target, unwritten *policy.Binding, nodes *Nodes, now time.Time) Decision {
	if t.Failure != nil || errors.Is(t.Unreadable, policy.ErrNewerBinding) {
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
		d.Label = d.Binding.IsStale() || t.Labelled && t.OthersMarked
		d.Step = p.step(t, d, now)
	}
	return d
}

// Unwritten returns what a decision has learnt that the target does not record yet. Handing it to the
// next Decide carries a dry run, a replica that does not lead, and a write that is still queued.
func (p *Policy) Unwritten(t *Target, d Decision) *policy.Binding {
	if d.Binding == nil || same(d.Binding, t.Recorded) {
		return nil
	}
	if p.Mode == policy.CleanupDisabled {
		return unmarked(d.Binding) // No wait runs while the policy is disabled.
	}
	return d.Binding
}

// known picks the later of the recorded and the unwritten binding, among those that fit the target as it is now.
func (p *Policy) known(t *Target, unwritten *policy.Binding) *policy.Binding {
	fits := func(b *policy.Binding) bool {
		return b != nil && t.Pin != "" && b.TargetUID == t.UID && (p.byHostname() && b.Hostname == t.Pin || !p.byHostname() && b.Node == t.Pin)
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

func (p *Policy) locate(t *Target, known *policy.Binding, nodes *Nodes, now time.Time) Decision {
	answering := nodes.answering(p, t.Pin, known)
	if known == nil {
		if len(answering) != 1 {
			return Decision{State: Unbound, Ambiguous: len(answering) > 1}
		}
		return Decision{State: Bound, Binding: p.bind(t, answering[0], nil)}
	}
	for _, node := range answering {
		if !known.IsReplacedBy(node.UID, node.Machine) {
			return Decision{State: Bound, Binding: p.bind(t, node, known)}
		}
	}
	if len(answering) > 0 && !p.Spec.DeleteIfReplaced {
		return Decision{State: Bound, Binding: p.bind(t, answering[0], nil)}
	}

	marked := *known
	if !known.IsStaleFor(p.UID) {
		marked.Stale = policy.StaleMark{Since: now.UTC(), PolicyUID: p.UID}
	}
	if len(answering) > 0 && marked.Stale.ReplacedBy == "" {
		marked.Stale.ReplacedBy = answering[0].UID
	}
	d := Decision{State: Stale, Binding: shared(&marked, known), Missing: true, Removed: len(answering) == 0}
	if p.Mode != policy.CleanupDisabled {
		d.Deadline = marked.Stale.Since.Add(p.grace(marked.Provider))
	}
	return d
}

// bind describes a live node. Of the same machine it keeps what a new Node does not say yet, as a provider id comes late.
func (p *Policy) bind(t *Target, node *Node, sameMachine *policy.Binding) *policy.Binding {
	b := &policy.Binding{TargetUID: t.UID, Node: node.Name, NodeUID: node.UID, NodeCreated: node.Created, Provider: node.Provider, Machine: node.Machine}
	if p.byHostname() {
		b.Hostname = t.Pin
	}
	if sameMachine != nil && !sameMachine.Machine.Differs(node.Machine) {
		b.Machine.SystemUUID = cmp.Or(b.Machine.SystemUUID, sameMachine.Machine.SystemUUID)
		b.Machine.ProviderID = cmp.Or(b.Machine.ProviderID, sameMachine.Machine.ProviderID)
		b.Machine.MachineID = cmp.Or(b.Machine.MachineID, sameMachine.Machine.MachineID)
	}
	return shared(b, t.Recorded)
}

func (p *Policy) step(t *Target, d Decision, now time.Time) Step {
	written := same(d.Binding, t.Recorded) && (d.Label == t.Labelled || d.Binding == nil)
	switch {
	case p.Mode == policy.CleanupDisabled:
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

// isDue ignores the clock under Immediate, where another replica's may be ahead.
func (p *Policy) isDue(d Decision, now time.Time) bool {
	return d.State == Stale && (p.Mode == policy.CleanupImmediate || p.Mode == policy.CleanupAuto && !now.Before(d.Deadline))
}

// Retire says what to do to a target once its policy has been deleted. The mark goes, as nothing
// waits any more. The rest of the record stays, so that the policy can be applied again.
func (p *Policy) Retire(t *Target) Decision {
	if !t.Recorded.IsStale() || t.Deleting || t.Gone {
		return Decision{}
	}
	return Decision{Step: Clear, Binding: unmarked(t.Recorded), Label: t.Labelled && t.OthersMarked}
}

func unmarked(b *policy.Binding) *policy.Binding {
	cleared := *b
	cleared.Stale = policy.StaleMark{}
	return &cleared
}

func same(a, b *policy.Binding) bool { return a == b || a != nil && b != nil && *a == *b }

// shared keeps one copy of two equal bindings in memory.
func shared(fresh, held *policy.Binding) *policy.Binding {
	if same(fresh, held) {
		return held
	}
	return fresh
}
