package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// conditionWant is the status that a gate proposes for its nodeCondition, and why.
type conditionWant struct {
	status  corev1.ConditionStatus
	message string
}

func (g *gate) compileNodeCondition(r *Rule, spec v1alpha1.ReadinessRuleSpec) {
	if g.nodeCondition = spec.NodeCondition; g.nodeCondition == "" {
		return
	}
	r.reject("nodeCondition", ownership.CheckCondition(g.nodeCondition))
	if slices.ContainsFunc(g.conditions, func(required v1alpha1.ConditionRequirement) bool { return required.Type == g.nodeCondition }) {
		r.reject("nodeCondition", errors.New("a gate cannot require the condition that it sets"))
	}
	checked, _ := json.Marshal(v1alpha1.ReadinessRuleSpec{Conditions: spec.Conditions, ConditionPolicy: spec.ConditionPolicy, Checks: spec.Checks})
	g.checksDigest = ownership.Digest(string(checked))
}

// NodeCondition returns the type of the Node condition that a gate sets. It is empty for any other rule.
func (r *Rule) NodeCondition() string {
	if logic, isGate := r.logic.(*gate); isGate {
		return logic.nodeCondition
	}
	return ""
}

// proposeCondition says what the gate's nodeCondition should be, once its taint is decided.
//
// A repairer destroys a node whose condition is False. So that takes a closed node which has passed these very checks
// and now fails them, and a slot. A mistyped check, which no node has passed, can then never hand one over.
func (g *gateEvaluation) proposeCondition(overridden bool) {
	p := g.proposal
	if g.nodeCondition == "" {
		return
	}
	status, live := corev1.ConditionUnknown, g.Node.condition(g.nodeCondition)
	ours := live == nil || g.Node.Record.OwnsCondition(live)
	wasFalse := live.GetStatus() == string(corev1.ConditionFalse)
	switch {
	case g.state.Closed == nil:
		if p.clearsTaint || !g.tainted || g.state.Passed {
			status = corev1.ConditionTrue
		}
	case overridden || !ours || g.state.PassedChecks != g.checksDigest || !g.tainted && len(p.wants) == 0:
	case wasFalse && !g.result.passed(), wasFalse && g.hardwareLost:
		status = corev1.ConditionFalse
	case !g.result.definite && !g.hardwareLost || p.undecided:
	case !g.state.Closed.WasOpen && !g.waitElapsed(false, g.failAfter):
	case slices.Contains(g.held, p.Rule):
		g.hold(p.Message + "; setting " + g.nodeCondition + " to False is held by maxUnavailable")
	default:
		status, p.Gate.WillDisrupt = corev1.ConditionFalse, true
		g.holdSlot()
	}
	p.condition = &conditionWant{status, p.Rule.ID + " is open"}
	if status != corev1.ConditionTrue {
		p.condition.message = p.Rule.ID + ": " + p.Message
	}
}

// resolveConditions gives each nodeCondition to the oldest gate that wants it, and removes ours that no gate wants.
func (e *Evaluation) resolveConditions(gates, placeholders []*Proposal) {
	var assigned map[string]string
	for _, p := range slices.Concat(gates, placeholders) {
		recorded := e.before.Rules[p.Rule.ID].Condition
		if recorded != "" && assigned[recorded] == "" && p.freezesCondition(recorded) {
			p.entry.Condition, assigned = recorded, withEntry(assigned, recorded, p.Rule.ID)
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
	if slices.Contains(e.rules.UnlistedKinds, v1alpha1.KindReadinessRule) {
		return
	}
	for _, live := range e.Node.GetConditions() {
		if assigned[live.GetType()] == "" && e.Node.Record.OwnsCondition(live) && ownership.CheckCondition(live.GetType()) == nil {
			e.change(ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: live.GetType()}, nil, e.conditionOwner(live.GetType()), "no gate sets this condition on the node any more")
		}
	}
}

// freezesCondition reports whether a condition that the rule has set must stay as it is. One that a valid spec no longer
// names goes even while the gate is undecided, because a repairer would still act on it.
func (p *Proposal) freezesCondition(name string) bool {
	dropped := p.Rule.logic != nil && p.Rule.Err == nil && p.Rule.NodeCondition() != name
	return p.Rule.DryRun || p.undecided && p.condition == nil && !dropped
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
