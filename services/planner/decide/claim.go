package decide

import (
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/policy"
)

// claim is what one rule asks of a node.
type claim struct {
	Verdict

	wants []want
	// whole is set when the wants go together or not at all, and none may be shared with another party.
	whole bool
	// undecided is set when the rule cannot say what it wants. It then keeps what it has.
	undecided bool
	// releases is set by an open gate: its taint goes, whoever put it there.
	releases bool
	// entry is the rule's part of the next record. Settling fills in its keys.
	entry record.Entry
}

type want struct {
	key         record.Key
	value       string
	overridable bool
}

// freeze leaves the rule undecided on this node.
func (c *claim) freeze(state State, reason, message string) {
	c.wants, c.undecided = nil, true
	c.raise(state, reason, message)
}

// claims evaluates the rules of one kind, oldest first.
func (p *pass) claims(kind policy.Kind) []*claim {
	var claims []*claim
	for _, rule := range p.rules.all {
		if rule.Kind != kind {
			continue
		}
		before, recorded := p.before.Rules[rule.ID]
		selected, unsure := p.selects(rule)
		frozen := rule.Err != nil || rule.DryRun
		// A closed node that the gate lets go keeps its slot until the taint is seen to be gone.
		if !selected && !unsure && (!frozen || !recorded) && !before.Gate.Tripped() {
			continue
		}
		c := &claim{Verdict: Verdict{Rule: rule, Selected: selected, State: Converged}}
		switch {
		case p.Node.RecordErr != nil:
			c.freeze(Failed, ReasonDamagedRecord, p.Node.RecordErr.Error())
		case rule.Err != nil:
			c.freeze(Failed, ReasonInvalidRule, "the rule does not compile, so what it owns is frozen")
		case unsure && (!selected || !recorded):
			c.freeze(Unknown, "", "the rule selects on a label that is not known yet")
		case selected:
			rule.logic.evaluate(p, c)
		default:
			c.Message = "the rule no longer selects the node"
		}
		claims = append(claims, c)
	}
	return claims
}

// orphans makes a claim for each recorded rule that we cannot say is gone for good.
func (p *pass) orphans() []*claim {
	var claims []*claim
	for id := range p.before.Rules {
		if p.rules.Get(id) == nil && (slices.Contains(p.rules.Unlisted, record.KindOf(id)) || slices.Contains(p.rules.Lingering, id)) {
			claims = append(claims, &claim{Verdict: Verdict{Rule: &Rule{ID: id}}, undecided: true})
		}
	}
	slices.SortFunc(claims, func(a, b *claim) int { return strings.Compare(a.Rule.ID, b.Rule.ID) })
	return claims
}
