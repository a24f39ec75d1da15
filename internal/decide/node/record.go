package node

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// ValidRecord returns the node's record without the parts that no longer apply. Rules keep their keys, and pools their
// devices, in every case.
//
//	since it was written             what is known of the machine    the gates
//	the Node has a new UID           stays                           no longer count it as having passed
//	an operator has accepted it      starts again                    forget its losses and failures
//	another machine has the Node     goes, with the history          the same, and that it passed their checks
func (f *Facts) ValidRecord() ownership.Record {
	n := f.Node
	valid := n.Record
	restored, accepted, replaced := valid.Node != n.GetUid(), n.Accepted().Follows(valid.Accepted), f.IsAnotherMachine(valid.Machine)
	if valid.Version, valid.Node = ownership.RecordVersion, n.GetUid(); accepted {
		valid.Accepted = n.Accepted()
	}
	switch {
	case replaced:
		valid.Hardware, valid.NICs, valid.History = ownership.Hardware{}, ownership.NICs{}, nil
	case accepted:
		valid.Hardware = valid.Accept(valid.Accepted)
	case !restored:
		return valid
	}
	valid.Rules = make(map[string]ownership.Entry, len(n.Record.Rules))
	for id, entry := range n.Record.Rules {
		if accepted || replaced {
			entry.Gate = entry.Gate.Accept()
		}
		if replaced {
			entry.Gate.PassedChecks, entry.Gate.PassedIn = "", ""
		}
		if restored {
			entry.Gate = n.restoredGate(entry)
		}
		valid.Rules[id] = entry
	}
	return valid
}

// restoredGate returns what is left of a gate's state on a restored Node. That is what belongs to the machine, and the
// slot of a node which still has its taint, because the gate would otherwise close as many nodes again.
func (n *Node) restoredGate(entry ownership.Entry) ownership.Gate {
	kept := entry.Gate.OfMachine()
	present := func(taint ownership.Key) bool { _, found := taint.ValueOn(n.Node); return found }
	if entry.Gate.Rollout != (ownership.Rollout{}) {
		kept.UID, kept.Rollout = entry.Gate.UID, entry.Gate.Rollout
	}
	if entry.Gate.Closed != nil && entry.Gate.Disrupted() && slices.ContainsFunc(entry.Keys, present) {
		closure := *entry.Gate.Closed
		closure.WasOpen, closure.HoldsSlot = false, true
		kept.UID, kept.Closed = entry.Gate.UID, &closure
	}
	return kept
}

// GatesOfMachine returns what a later Node on the same machine should get as its EarlierGates.
func (f *Facts) GatesOfMachine() (gates map[string]ownership.Gate) {
	if f.Node.Record.Node != f.Node.GetUid() {
		gates = maps.Clone(f.EarlierGates)
	}
	for id, entry := range f.ValidRecord().Rules {
		if kept := entry.Gate.OfMachine(); kept != (ownership.Gate{}) {
			gates = withEntry(gates, id, kept)
		}
	}
	return gates
}

// nextHistory returns the history with the closings that a decision ends. A closing that only passes to another rule,
// as in a rename, has not ended.
func (e *Evaluation) nextHistory(next map[string]ownership.Entry) []ownership.Closing {
	var ended []ownership.Closing
	for id, entry := range e.before.Rules {
		closure := entry.Gate.Closed
		if closure == nil || next[id].Gate.Closed != nil || !e.isNotable(closure) {
			continue
		}
		inherited := false
		for other, entry := range next {
			now := entry.Gate.Closed
			inherited = inherited || now != nil && e.before.Rules[other].Gate.Closed == nil && now.Since.Equal(closure.Since) && now.Reason == closure.Reason
		}
		if !inherited {
			ended = append(ended, ownership.Closing{Rule: id, Since: closure.Since, Until: e.recordedNow(), Reason: closure.Reason})
		}
	}
	if ended == nil {
		return e.before.History
	}
	slices.SortFunc(ended, func(a, b ownership.Closing) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Rule, b.Rule)) })
	history := slices.Concat(e.before.History, ended)
	return history[max(0, len(history)-ownership.MaxHistory):]
}

// isNotable tells a closing that belongs in the history from a routine wait for a condition or a report at start-up.
func (e *Evaluation) isNotable(closure *ownership.Closure) bool {
	return closure.WasOpen || closure.HoldsSlot || !closure.Devices.IsZero() || strings.HasPrefix(closure.Reason, overridden) ||
		e.now.Sub(closure.Since) >= startUpPeriod
}
