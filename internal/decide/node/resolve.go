package node

import (
	"cmp"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// assignment is the rule that a key has been given to, and the value that the key will have.
type assignment struct {
	rule    string
	value   string
	present bool
}

// resolver gives each key of some fields, such as labels, to one of the proposals, which are sorted oldest rule first.
//
//	the key is           and a rule wants it          and none does
//	absent               it is set                    -
//	ours                 it is set, by the oldest     it is removed, unless an undecided rule may want it
//	someone else's       conflict, unless takeOver    it stays
type resolver struct {
	*Evaluation

	proposals []*Proposal
	fields    []pb.Field
	// oldestRequest has, for each key that someone else has set, the oldest enforcing rule that wants it.
	oldestRequest map[ownership.Key]assignment
}

// resolve assigns the keys of the given fields to the proposals, and adds the resulting changes to the decision.
func (e *Evaluation) resolve(proposals []*Proposal, fields ...pb.Field) {
	r := resolver{e, proposals, fields, map[ownership.Key]assignment{}}
	earlier := len(e.decision.Changes)
	for _, p := range proposals {
		if !p.undecided {
			r.assignWants(p)
		}
		if p.undecided || p.Rule.DryRun {
			r.retainEntry(p)
		}
	}
	for key, owner := range e.owners {
		if _, taken := e.assigned[key]; !taken && r.covers(key) {
			r.removeUnwanted(key, owner)
		}
	}
	e.decision.Changes = append(e.decision.Changes[:earlier], r.withholdRemovals(e.decision.Changes[earlier:])...)
}

func (r resolver) covers(key ownership.Key) bool { return slices.Contains(r.fields, key.Field) }

// assignWants gives a proposal each key that it may have. For a dry run it only notes whether anything would change.
func (r resolver) assignWants(p *Proposal) {
	for _, w := range p.wants {
		if _, noted := r.oldestRequest[w.key]; !noted && !p.Rule.DryRun && r.isForeign(w.key) {
			r.oldestRequest[w.key] = assignment{rule: p.Rule.ID, value: w.value}
		}
	}
	if p.allOrNothing && !r.canAssignAll(p) {
		return
	}
	if p.clearsTaint && !p.Rule.DryRun {
		r.owners[p.Rule.keys[0]] = p.Rule.ID
	}
	for _, w := range p.wants {
		if !r.covers(w.key) {
			continue
		}
		granted, conflict := r.canAssign(p, w)
		live, present := w.key.ValueOn(r.Node.Node)
		switch {
		case conflict != "":
			p.escalate(Failed, ReasonConflict, conflict)
			if _, taken := r.assigned[w.key]; !taken && !p.Rule.DryRun && r.owners[w.key] == p.Rule.ID {
				// The rule owns the key but cannot have its new value, as when that is too large, so the old value
				// stays.
				r.retainKey(p, w.key, r.before.Rules[p.Rule.ID])
			}
		case granted && !p.Rule.DryRun:
			r.grant(p, w)
		case granted && (!present || live != w.value):
			p.markChanging()
		}
	}
	if !p.Rule.DryRun {
		return
	}
	if slices.ContainsFunc(r.before.Rules[p.Rule.ID].Keys, func(key ownership.Key) bool { return !p.wantsKey(key) }) {
		p.markChanging()
	}
	r.predictRemoval(p)
}

// grant gives a key to a proposal, and adds a change if the node does not have that value yet.
func (r resolver) grant(p *Proposal, w want) {
	r.annotationBytes += r.growth(p, w)
	p.entry.Keys = append(p.entry.Keys, w.key)
	if w.key.Field == pb.Field_FIELD_LABEL && r.isForeign(w.key) {
		r.adopted = withEntry(r.adopted, w.key, true)
	}
	if w.overridable {
		p.entry.ValueDigests = withEntry(p.entry.ValueDigests, w.key, ownership.Digest(w.value))
	}
	if existing, shared := r.assigned[w.key]; shared && existing.present {
		return
	}
	r.assigned[w.key] = assignment{rule: p.Rule.ID, value: w.value, present: true}
	live, present := w.key.ValueOn(r.Node.Node)
	if present && live == w.value {
		return
	}
	p.markChanging()
	r.change(w.key, &w.value, p.Rule.ID, p.Message)
}

// retainEntry copies a rule's entry into the next record and leaves its keys as they are, except for those that an
// older rule has taken.
func (r resolver) retainEntry(p *Proposal) {
	before, lastMatch := r.before.Rules[p.Rule.ID], p.entry.Gate.LastMatch
	p.entry.Pool, p.entry.Gate = before.Pool, before.Gate
	// A gate whose checks have no result still selects the node, and must go on doing so if a loss takes a label away.
	if lastMatch != nil && !p.Rule.DryRun {
		p.entry.Gate.UID, p.entry.Gate.LastMatch = cmp.Or(before.Gate.UID, p.Rule.UID), lastMatch
	}
	for _, key := range before.Keys {
		if _, taken := r.assigned[key]; r.covers(key) && (!taken || key.Field == pb.Field_FIELD_TAINT) {
			r.retainKey(p, key, before)
		}
	}
}

// retainKey records a key as belonging to the proposal's rule, without changing its value.
func (r resolver) retainKey(p *Proposal, key ownership.Key, from ownership.Entry) {
	p.entry.Keys = append(p.entry.Keys, key)
	if digest, overridable := from.ValueDigests[key]; overridable {
		p.entry.ValueDigests = withEntry(p.entry.ValueDigests, key, digest)
	}
	_, ours := r.owners[key]
	if _, taken := r.assigned[key]; ours && !taken {
		value, present := key.ValueOn(r.Node.Node)
		r.assigned[key] = assignment{rule: p.Rule.ID, value: value, present: present}
	}
}

// removeUnwanted removes a key of ours that no rule wants. If an undecided rule declares the key, that rule keeps it
// instead, because it may turn out to want it.
func (r resolver) removeUnwanted(key ownership.Key, owner string) {
	if _, present := key.ValueOn(r.Node.Node); !present {
		return
	}
	var last *Proposal
	for _, p := range r.proposals {
		if p.undecided && !p.Rule.DryRun && p.mayTurnOutToWant(key, owner, r.rules) {
			r.retainKey(p, key, r.before.Rules[owner])
			if p.entry.Devices == nil && p.Rule.Kind == ownership.KindOf(owner) {
				p.entry.Pool = r.before.Rules[owner].Pool
			}
			if key.Field == pb.Field_FIELD_TAINT {
				p.entry.Gate = r.inheritedState(p.Rule)
			}
			return
		}
		if p.Rule.ID == owner {
			last = p
		}
	}
	// A key whose domain is no longer allowed stays on the node, because the executor would refuse the whole action
	// over it.
	if CheckKey(key, r.rules.Allowed) != nil {
		return
	}
	reason := "the rule was deleted"
	if last != nil {
		last.markChanging()
		if reason = last.Message; last.Selected && !last.Rule.declares(key) && !last.Rule.SetsTaint() {
			reason = "the rule no longer has this key"
		} else if last.Selected && last.Message == ruleApplies && last.Rule.hasPrefixOf(key) {
			reason = "labelsExpression no longer gives this key"
		}
	}
	r.change(key, nil, owner, reason)
}

// mayTurnOutToWant reports whether an undecided rule should keep a key that its owner has let go of. Many rules share a
// prefix, so a prefix alone counts only where the owner has gone, as in a rename.
func (p *Proposal) mayTurnOutToWant(key ownership.Key, owner string, rules *Rules) bool {
	if p.Rule.stage == StageNICs {
		return false // Every SR-IOV policy has the same taint, and one that is frozen must not keep another's.
	}
	return slices.Contains(p.Rule.keys, key) || rules.Get(owner) == nil && p.Rule.hasPrefixOf(key)
}

func (e *Evaluation) change(key ownership.Key, to *string, rule, reason string) {
	change := &pb.Change{Field: key.Field, Key: key.Name, To: to, Rule: rule, Reason: reason}
	if from, present := key.ValueOn(e.Node.Node); present {
		change.From = &from
	}
	e.decision.Changes = append(e.decision.Changes, change)
}
