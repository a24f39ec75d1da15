package node

import (
	"errors"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Proposal is the keys and values that one rule wants on a node, before conflicts are resolved.
type Proposal struct {
	Verdict

	wants []want
	// unoffered are the keys among those that the rule wants only until it is sure that their source has gone.
	unoffered []ownership.Key
	// allOrNothing is set when the rule must get all of its keys or none, as a pool must. Such a rule also does not
	// accept a key that someone else has set to the same value.
	allOrNothing bool
	// undecided is set when the rule cannot tell what it wants. The keys that it already owns then stay as they are.
	undecided bool
	// fails is set by a gate that is known to fail, or is overridden, whatever its remaining checks may give.
	fails bool
	// clearsTaint is set by an open gate. Its taint is then removed even if someone else added it.
	clearsTaint bool
	// condition is what a gate wants its nodeCondition to say. It is nil if the gate has none, or was not evaluated.
	condition *conditionWant
	// adapters has the addresses of the physical functions that an SR-IOV policy selects.
	adapters []string
	// entry is the rule's part of the next record. The resolver fills in its keys.
	entry ownership.Entry
}

// want is one key and the value that a rule proposes for it. A person may change the value of an overridable key.
type want struct {
	key         ownership.Key
	value       string
	overridable bool
}

// Want proposes a value for a key. The rule must have declared that key when it was compiled.
func (p *Proposal) Want(key ownership.Key, value string) {
	p.wants = append(p.wants, want{key: key, value: value})
}

// freeze withdraws the rule's wants and marks it undecided, so that its keys on this node stay as they are.
func (p *Proposal) freeze(state State, reason, message string) {
	p.wants, p.undecided = nil, true
	p.escalate(state, reason, message)
}

// freezeOn freezes a proposal because one of its rule's expressions has failed, or has no result yet.
func (e *Evaluation) freezeOn(p *Proposal, expression string, err error) {
	if errors.Is(err, expr.ErrUnknown) {
		p.freeze(Unknown, "", e.whyUndecided(err))
	} else {
		p.freeze(Failed, ReasonExpressionFailed, expression+": "+err.Error())
	}
}

// evaluateStage evaluates the rules of one stage, oldest first.
func (e *Evaluation) evaluateStage(stage Stage) []*Proposal {
	var proposals []*Proposal
	for _, rule := range e.rules.all {
		if rule.stage != stage {
			continue
		}
		_, recorded := e.before.Rules[rule.ID]
		selected, uncertain := e.selects(rule)
		// A rule that no longer selects the node still makes a proposal while the record names it, because its keys may
		// be frozen or held, and a gate keeps its slot until the taint is seen to be gone.
		if !selected && !uncertain && !recorded {
			continue
		}
		p := &Proposal{Verdict: Verdict{Rule: rule, Selected: selected, State: Converged}}
		switch {
		case e.Node.RecordErr != nil:
			p.freeze(Failed, ReasonDamagedRecord, e.Node.RecordErr.Error())
			if logic, isGate := rule.logic.(*gate); isGate && selected && rule.Err == nil {
				e.paced(rule, func() { logic.evaluateWithoutRecord(e, p) })
			}
		case rule.Err != nil:
			p.freeze(Failed, ReasonInvalidRule, "the rule does not compile, so what it owns is frozen")
		case uncertain && (!selected || !recorded):
			p.freeze(Unknown, "", "the rule selects on a label that is not known yet")
		case selected:
			if deferred := e.paced(rule, func() { rule.logic.Evaluate(e, p) }); deferred || e.onlyCloses && !rule.DryRun {
				e.putOff(p)
			}
		case e.onlyCloses:
			p.freeze(Unknown, "", deferredMessage)
		default:
			p.Message = "the rule no longer selects the node"
		}
		proposals = append(proposals, p)
	}
	return proposals
}

// placeholderProposals returns a proposal for each rule that is in the record but not in the rule set, unless that rule
// was deleted on purpose. If the rule was only just deleted, is not compiled yet or its kind cannot be listed, the proposal is undecided and
// keeps the rule's keys on the node. Otherwise the rule is absent, and its keys may go only within maxRemovals.
func (e *Evaluation) placeholderProposals() []*Proposal {
	var proposals []*Proposal
	for id, before := range e.before.Rules {
		switch {
		case e.rules.Get(id) != nil:
		case e.rules.mayExist(id):
			proposals = append(proposals, &Proposal{Verdict: Verdict{Rule: &Rule{ID: id}}, undecided: true, entry: ownership.Entry{Deleted: before.Deleted}})
		case !before.Deleted && !e.rules.Deleted.Has(id):
			proposals = append(proposals, &Proposal{Verdict: Verdict{Rule: AbsentRule(id), State: Converged, Message: "the rule does not exist"}})
		}
	}
	slices.SortFunc(proposals, func(a, b *Proposal) int { return strings.Compare(a.Rule.ID, b.Rule.ID) })
	return proposals
}

func (p *Proposal) wantsKey(key ownership.Key) bool {
	return slices.ContainsFunc(p.wants, func(w want) bool { return w.key == key })
}
