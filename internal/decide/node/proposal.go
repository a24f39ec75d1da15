package node

import (
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Proposal is what one rule asks of a node.
type Proposal struct {
	Verdict

	wants []want
	// whole is set when the wants go together or not at all, and none may be shared with another party.
	whole bool
	// undecided is set when the rule cannot say what it wants. It then keeps what it has.
	undecided bool
	// releases is set by an open gate: its taint goes, whoever put it there.
	releases bool
	// entry is the rule's part of the next record. Settling fills in its keys.
	entry ownership.Entry
}

type want struct {
	key         ownership.Key
	value       string
	overridable bool
}

// Want asks for a key that the rule has declared to have a value.
func (c *Proposal) Want(key ownership.Key, value string) {
	c.wants = append(c.wants, want{key: key, value: value})
}

// freeze leaves the rule undecided on this node.
func (c *Proposal) freeze(state State, reason, message string) {
	c.wants, c.undecided = nil, true
	c.raise(state, reason, message)
}

// claims evaluates the rules of one stage, oldest first.
func (p *Evaluation) claims(stage Stage) []*Proposal {
	var claims []*Proposal
	for _, rule := range p.rules.all {
		if rule.stage != stage {
			continue
		}
		before, recorded := p.before.Rules[rule.ID]
		selected, unsure := p.selects(rule)
		frozen := rule.Err != nil || rule.DryRun
		// A closed node that the gate lets go keeps its slot until the taint is seen to be gone.
		if !selected && !unsure && (!frozen || !recorded) && !before.Gate.Disrupted() {
			continue
		}
		c := &Proposal{Verdict: Verdict{Rule: rule, Selected: selected, State: Converged}}
		switch {
		case p.Node.RecordErr != nil:
			c.freeze(Failed, ReasonDamagedRecord, p.Node.RecordErr.Error())
		case rule.Err != nil:
			c.freeze(Failed, ReasonInvalidRule, "the rule does not compile, so what it owns is frozen")
		case unsure && (!selected || !recorded):
			c.freeze(Unknown, "", "the rule selects on a label that is not known yet")
		case selected:
			rule.logic.Evaluate(p, c)
		default:
			c.Message = "the rule no longer selects the node"
		}
		claims = append(claims, c)
	}
	return claims
}

// orphans makes a claim for each recorded rule that we cannot say is gone for good.
func (p *Evaluation) orphans() []*Proposal {
	var claims []*Proposal
	for id := range p.before.Rules {
		if p.rules.Get(id) == nil && (slices.Contains(p.rules.UnlistedKinds, ownership.KindOf(id)) || slices.Contains(p.rules.RecentlyDeleted, id)) {
			claims = append(claims, &Proposal{Verdict: Verdict{Rule: &Rule{ID: id}}, undecided: true})
		}
	}
	slices.SortFunc(claims, func(a, b *Proposal) int { return strings.Compare(a.Rule.ID, b.Rule.ID) })
	return claims
}
