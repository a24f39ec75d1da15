package node

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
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
func (g *gateEvaluation) proposeCondition(overridden bool) {
	p := g.proposal
	switch {
	case g.nodeCondition == "":
	case g.state.Closed == nil && (p.clearsTaint || !g.tainted || g.state.Passed):
		p.condition = &conditionWant{corev1.ConditionTrue, p.Rule.ID + " is open"}
	case g.state.Closed != nil && !overridden && g.goesToRepair():
		p.condition = &conditionWant{corev1.ConditionFalse, p.Rule.ID + " has closed the node: " + cmp.Or(g.result.reason(), g.state.Closed.Reason)}
	default:
		p.condition = notForRepair(p.Rule)
	}
}

func notForRepair(rule *Rule) *conditionWant {
	return &conditionWant{corev1.ConditionUnknown, rule.ID + " does not say that the node needs a repair; see `muster explain`"}
}

// goesToRepair reports whether a closed node's condition should be False, and asks for a slot if that is new.
//
// A repairer destroys such a node. So it must have passed these very checks, and be known to fail them now. A mistyped
// check, which no node has passed, can then never hand one over.
func (g *gateEvaluation) goesToRepair() bool {
	p, live := g.proposal, g.Node.condition(g.nodeCondition)
	isTainted := g.tainted || len(p.wants) > 0
	if live != nil && !g.Node.Record.OwnsCondition(live) || g.state.PassedChecks != g.checksDigest || !isTainted {
		return false
	}
	if live.GetStatus() == string(corev1.ConditionFalse) {
		// A node that is being repaired stops reporting, and that must not call the repair off.
		return g.result.failed() || g.result.unknown != nil && !g.hardwareKnown()
	}
	wait := g.failAfter
	if boot := g.Node.GetSystem().GetBootId(); boot != "" && g.state.PassedIn != "" && boot != g.state.PassedIn {
		wait = max(wait, startUpPeriod) // After a reboot, drivers and links take minutes to come up.
	}
	if !g.result.definite || p.undecided || !g.waitElapsed(false, wait) {
		return false
	}
	if slices.Contains(g.held, p.Rule) {
		g.hold(p.Message + "; setting " + g.nodeCondition + " to False is held by maxUnavailable")
		return false
	}
	p.Gate.WillDisrupt = true
	g.holdSlot()
	return true
}
