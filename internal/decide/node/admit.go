package node

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Admit is Decide with maxUnavailable applied. For each gate with a limit that would close an open node, it calls
// hasSlot, and holds the gate open if that returns false.
//
// The caller must count a slot as taken for each verdict that has WillDisrupt set, before it grants that slot to
// another node.
func Admit(facts Facts, rules *Rules, now time.Time, hasSlot func(*Rule) bool) *Decision {
	proposal := Decide(facts, rules, now)
	for _, verdict := range proposal.Verdicts {
		if verdict.NeedsSlot() && !hasSlot(verdict.Rule) {
			facts.held = append(facts.held, verdict.Rule)
		}
	}
	if len(facts.held) == 0 {
		return proposal
	}
	return Decide(facts, rules, now)
}

// NeedsSlot reports whether the verdict closes an open node under a gate that has a maxUnavailable.
func (v Verdict) NeedsSlot() bool {
	return v.Gate.WillDisrupt && !v.Rule.DryRun && v.Rule.HasMaxUnavailable()
}

// HasMaxUnavailable reports whether the rule is a gate with a maxUnavailable.
func (r *Rule) HasMaxUnavailable() bool {
	logic, isGate := r.logic.(*gate)
	return isGate && logic.maxUnavailable != nil
}

// MaxUnavailable returns how many nodes in use the rule may have closed at once, given how many nodes it selects.
func (r *Rule) MaxUnavailable(selected int) int {
	if !r.HasMaxUnavailable() {
		return math.MaxInt32
	}
	// CompileReadinessRule has already rejected any value for which this would fail.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(r.logic.(*gate).maxUnavailable, selected, true)
	return limit
}
