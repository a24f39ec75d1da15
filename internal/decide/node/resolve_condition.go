package node

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// resolveConditions gives each nodeCondition to the oldest gate that wants it, and removes ours that no gate wants.
func (e *Evaluation) resolveConditions(gates, placeholders []*Proposal) {
	var assigned map[string]string
	for _, p := range slices.Concat(gates, placeholders) {
		recorded := e.before.Rules[p.Rule.ID].Condition
		if recorded != "" && assigned[recorded] == "" && p.freezesCondition(recorded) {
			p.entry.Condition, assigned = recorded, withEntry(assigned, recorded, p.Rule.ID)
			e.withdrawFromRepair(p, recorded)
		}
		if p.condition == nil {
			continue
		}
		key := ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: p.Rule.NodeCondition()}
		switch live := e.Node.condition(key.Name); {
		case assigned[key.Name] != "" && assigned[key.Name] != p.Rule.ID:
			p.escalate(Failed, ReasonConflict, fmt.Sprintf("%s belongs to the older %s", key, assigned[key.Name]))
		case live != nil && !e.Node.Record.OwnsCondition(live):
			p.escalate(Failed, ReasonConflict, fmt.Sprintf("%s is set by someone else; choose another type", key))
		default:
			changes := live.GetStatus() != string(p.condition.status)
			if changes {
				p.markChanging()
			}
			if p.Rule.DryRun {
				continue
			}
			if p.entry.Condition, assigned = key.Name, withEntry(assigned, key.Name, p.Rule.ID); changes {
				e.change(key, new(string(p.condition.status)), p.Rule.ID, p.condition.message)
			}
		}
	}
	if e.Node.RecordErr != nil {
		e.withdrawAllFromRepair()
		return
	}
	if slices.Contains(e.rules.UnlistedKinds, v1alpha1.KindReadinessRule) {
		return
	}
	for _, live := range e.Node.GetConditions() {
		if assigned[live.GetType()] == "" && e.Node.Record.OwnsCondition(live) && ownership.CheckCondition(live.GetType()) == nil {
			e.change(ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: live.GetType()}, nil, e.conditionOwner(live.GetType()), "no gate sets this condition on the node any more")
		}
	}
}

// freezesCondition reports whether a condition that the rule has set must stay. One that a valid spec no longer names
// goes even while the gate is undecided, because a repairer would still act on it.
func (p *Proposal) freezesCondition(name string) bool {
	dropped := p.Rule.logic != nil && p.Rule.Err == nil && p.Rule.NodeCondition() != name
	return p.Rule.DryRun || p.undecided && p.condition == nil && !dropped
}

// withdrawFromRepair sets a False condition to Unknown although its gate is frozen, if the gate would no longer say False.
// That is the one thing that such a gate writes, because a repairer would otherwise destroy a node that has been mended.
func (e *Evaluation) withdrawFromRepair(p *Proposal, name string) {
	stillFalse := p.condition != nil && p.condition.status == corev1.ConditionFalse && p.Rule.NodeCondition() == name
	awaitsFacts := p.State == Unknown && p.condition == nil || slices.Contains(e.rules.RecentlyDeleted, p.Rule.ID)
	if e.Node.condition(name).GetStatus() == string(corev1.ConditionFalse) && !stillFalse && !awaitsFacts {
		want := notForRepair(p.Rule)
		e.change(ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: name}, new(string(want.status)), p.Rule.ID, want.message)
	}
}

// withdrawAllFromRepair is for a node whose record is damaged, so that nothing says which checks it has passed.
func (e *Evaluation) withdrawAllFromRepair() {
	for _, live := range e.Node.GetConditions() {
		if e.Node.Record.OwnsCondition(live) {
			e.withdrawFromRepair(&Proposal{Verdict: Verdict{Rule: &Rule{ID: string(v1alpha1.KindReadinessRule)}}}, live.GetType())
		}
	}
}

// conditionOwner returns the ID of the rule that the record gives a condition to, or only the kind if there is none.
func (e *Evaluation) conditionOwner(name string) string {
	for id, entry := range e.before.Rules {
		if entry.Condition == name {
			return id
		}
	}
	return string(v1alpha1.KindReadinessRule)
}
