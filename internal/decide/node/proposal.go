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
	// allOrNothing is set when the wants go together or not at all, and none may be shared with another party.
	allOrNothing bool
	// undecided is set when the rule cannot say what it wants. It then keeps what it has.
	undecided bool
	// clearsTaint is set by an open gate: its taint goes, whoever put it there.
	clearsTaint bool
	// entry is the rule's part of the next record. Settling fills in its keys.
	entry ownership.Entry
}

type want struct {
	key         ownership.Key
	value       string
	overridable bool
}

// Want asks for a key that the rule has declared to have a value.
func (p *Proposal) Want(key ownership.Key, value string) {
	p.wants = append(p.wants, want{key: key, value: value})
}

// freeze leaves the rule undecided on this node.
func (p *Proposal) freeze(state State, reason, message string) {
	p.wants, p.undecided = nil, true
	p.escalate(state, reason, message)
}

// evaluateStage evaluates the rules of one stage, oldest first.
func (e *Evaluation) evaluateStage(stage Stage) []*Proposal {
	var proposals []*Proposal
	for _, rule := range e.rules.all {
		if rule.stage != stage {
			continue
		}
		before, recorded := e.before.Rules[rule.ID]
		selected, uncertain := e.selects(rule)
		frozen := rule.Err != nil || rule.DryRun
		// A closed node that the gate lets go keeps its slot until the taint is seen to be gone.
		if !selected && !uncertain && (!frozen || !recorded) && !before.Gate.Disrupted() {
			continue
		}
		p := &Proposal{Verdict: Verdict{Rule: rule, Selected: selected, State: Converged}}
		switch {
		case e.Node.RecordErr != nil:
			p.freeze(Failed, ReasonDamagedRecord, e.Node.RecordErr.Error())
		case rule.Err != nil:
			p.freeze(Failed, ReasonInvalidRule, "the rule does not compile, so what it owns is frozen")
		case uncertain && (!selected || !recorded):
			p.freeze(Unknown, "", "the rule selects on a label that is not known yet")
		case selected:
			rule.logic.Evaluate(e, p)
		default:
			p.Message = "the rule no longer selects the node"
		}
		proposals = append(proposals, p)
	}
	return proposals
}

// placeholderProposals makes a claim for each recorded rule that we cannot say is gone for good.
func (e *Evaluation) placeholderProposals() []*Proposal {
	var proposals []*Proposal
	for id := range e.before.Rules {
		if e.rules.Get(id) == nil && (slices.Contains(e.rules.UnlistedKinds, ownership.KindOf(id)) || slices.Contains(e.rules.RecentlyDeleted, id)) {
			proposals = append(proposals, &Proposal{Verdict: Verdict{Rule: &Rule{ID: id}}, undecided: true})
		}
	}
	slices.SortFunc(proposals, func(a, b *Proposal) int { return strings.Compare(a.Rule.ID, b.Rule.ID) })
	return proposals
}

func (p *Proposal) wantsKey(key ownership.Key) bool {
	return slices.ContainsFunc(p.wants, func(w want) bool { return w.key == key })
}
