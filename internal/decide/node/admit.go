package node

import "time"

// Limits is how a decision on one node learns what the rest of the fleet leaves room for.
type Limits struct {
	// HasSlot is asked about each gate that needs a slot under maxUnavailable. The caller must count a slot as taken for
	// each verdict that has WillDisrupt set, before it grants that slot to another node.
	HasSlot func(*Rule) bool
	// MayRemove is asked about each rule that is due a removal. It is asked while the decision is being made, because
	// pools and gates must see the labels that a hold keeps.
	MayRemove func(*Rule) Permission
	// Progress is asked how far a NICPolicy's rollout has got. If it is nil, the spec counts as proved.
	Progress func(*Rule) Progress
}

// Admit is Decide with maxUnavailable and maxRemovals applied.
func Admit(facts Facts, rules *Rules, now time.Time, limits Limits) *Decision {
	facts.mayRemove, facts.progress = limits.MayRemove, limits.Progress
	proposal := Decide(facts, rules, now)
	for _, verdict := range proposal.Verdicts {
		if verdict.NeedsSlot() && !limits.HasSlot(verdict.Rule) {
			facts.held = append(facts.held, verdict.Rule)
		}
	}
	if len(facts.held) == 0 {
		return proposal
	}
	return Decide(facts, rules, now)
}

// NeedsSlot reports whether the verdict takes a slot under its gate's maxUnavailable.
func (v Verdict) NeedsSlot() bool { return v.Gate.WillDisrupt && !v.Rule.DryRun }
