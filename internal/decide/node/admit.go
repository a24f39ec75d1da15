package node

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Admit is Decide within the fleet's budgets. It asks hasSlot about each capped
// gate that would close an open node, and holds those that have none. Callers
// must admit one node at a time, and count a slot as taken from each verdict that Trips.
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

// NeedsSlot reports whether the verdict closes an open node under a cap.
func (v Verdict) NeedsSlot() bool {
	return v.Gate.WillDisrupt && !v.Rule.DryRun && v.Rule.HasMaxUnavailable()
}

// HasMaxUnavailable reports whether the rule is a gate with a maxUnavailable.
func (r *Rule) HasMaxUnavailable() bool {
	logic, isGate := r.logic.(*gate)
	return isGate && logic.maxUnavailable != nil
}

// MaxUnavailable is how many open nodes the rule may have closed, when it selects so many.
func (r *Rule) MaxUnavailable(selected int) int {
	if !r.HasMaxUnavailable() {
		return math.MaxInt32
	}
	// Compiling has refused any value that would fail here.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(r.logic.(*gate).maxUnavailable, selected, true)
	return limit
}
