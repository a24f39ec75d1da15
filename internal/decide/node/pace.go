package node

import (
	"maps"

	"github.com/nodemuster/nodemuster/internal/expr"
)

// Tier groups the rules whose expressions share an allowance, so that a slow rule can delay only its own tier.
type Tier uint8

// The tiers. Publishers are the label rules and pools.
const (
	Gates Tier = iota
	Publishers
	DryRuns
	TierCount
)

// Paces says how much each tier's expressions may do in one decision. A rule that needs more is deferred: it is
// undecided, as when hardware is not known, and the other rules go ahead.
type Paces [TierCount]expr.Pace

// QuickPaces keeps a decision to a few milliseconds. A thousand of CEL's units take about 0.1 ms.
func QuickPaces() Paces {
	return Paces{Gates: {Allowance: 40_000}, Publishers: {Allowance: 20_000}, DryRuns: {Allowance: 2_000}}
}

// ruleAllowance is the most that one rule may take of its tier's allowance.
const ruleAllowance = 10_000

const deferredMessage = "the rule's expressions take long on this node, and are waiting to be evaluated"

func (r *Rule) tier() Tier {
	switch {
	case r.DryRun:
		return DryRuns
	case r.IsGate():
		return Gates
	default:
		return Publishers
	}
}

// paced calls evaluate with a rule's share of the allowance, and reports whether any of its runs was deferred.
func (e *Evaluation) paced(rule *Rule, evaluate func()) (deferred bool) {
	if e.Paces == nil {
		evaluate()
		return false
	}
	tier := rule.tier()
	pace := &e.paces[tier]
	before, forOthers := pace.Deferred, max(0, pace.Allowance-ruleAllowance)
	e.input.Pace, pace.Allowance = pace, pace.Allowance-forOthers
	evaluate()
	pace.Allowance = max(0, pace.Allowance) + forOthers
	e.decision.Deferred[tier], e.decision.Recalled[tier] = pace.Deferred > 0, pace.Recalled > 0
	return pace.Deferred > before
}

// putOff withdraws what a rule proposed without all of its results. A gate that is known to fail needs no more of them.
func (e *Evaluation) putOff(p *Proposal) {
	if p.fails {
		return
	}
	*p = Proposal{Verdict: Verdict{Rule: p.Rule, Selected: p.Selected, Gate: GateVerdict{LacksCondition: p.Gate.LacksCondition}}, entry: p.entry}
	p.freeze(Unknown, "", deferredMessage)

	// The rule's waits go on, or a node that often changes would never get to the end of one.
	last, next := e.Memory, &e.decision.Memory
	delete(next.gateTimers, p.Rule.UID)
	if timer, found := last.gateTimers[p.Rule.UID]; found {
		next.gateTimers = withEntry(next.gateTimers, p.Rule.UID, timer)
	}
	if sources, found := last.sources[p.Rule.ID]; found {
		next.sources = withEntry(next.sources, p.Rule.ID, sources)
	}
	if p.Rule.tier() == Publishers {
		next.repairs, next.unbound = overlaid(last.repairs, next.repairs), overlaid(last.unbound, next.unbound)
	}
}

func overlaid[V any](below, above map[string]V) map[string]V {
	if len(below) == 0 {
		return above
	}
	both := maps.Clone(below)
	maps.Copy(both, above)
	return both
}

// IsPartial reports whether an enforcing rule was deferred. A dry run that was makes no difference to the patch.
func (d *Decision) IsPartial() bool { return d.Deferred[Gates] || d.Deferred[Publishers] }
