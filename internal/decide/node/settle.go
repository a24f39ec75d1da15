package node

import (
	"fmt"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// maxAnnotationBytes leaves room for the record under the API server's 256 KiB,
// past which it would refuse the whole patch, other rules' changes and all.
const maxAnnotationBytes = 200 << 10

// holder is the rule that a key has gone to, and the value that it will have.
type holder struct {
	rule    string
	value   string
	present bool
}

// settlement shares out the keys of some fields among claims, given oldest first.
//
//	the key is           and a rule wants it          and none does
//	absent               it is set                    -
//	ours                 it is set, by the oldest     it is removed, unless an undecided rule may want it
//	someone else's       conflict, unless takeOver    it stays
type settlement struct {
	*Evaluation

	claims []*Proposal
	fields []pb.Field
	// firstChoice has the oldest enforcing rule that wants each key of someone else's.
	firstChoice map[ownership.Key]holder
}

func (p *Evaluation) settle(claims []*Proposal, fields ...pb.Field) {
	s := settlement{p, claims, fields, map[ownership.Key]holder{}}
	for _, c := range claims {
		if !c.undecided {
			s.weigh(c)
		}
		if c.undecided || c.Rule.DryRun {
			s.keep(c)
		}
	}
	for key, owner := range p.owners {
		if _, held := p.holders[key]; !held && s.covers(key) {
			s.dispose(key, owner)
		}
	}
}

func (s settlement) covers(key ownership.Key) bool { return slices.Contains(s.fields, key.Field) }

// weigh gives a claim what it may have or, in a dry run, notes whether that would change anything.
func (s settlement) weigh(c *Proposal) {
	for _, w := range c.wants {
		if _, noted := s.firstChoice[w.key]; !noted && !c.Rule.DryRun && s.isForeign(w.key) {
			s.firstChoice[w.key] = holder{rule: c.Rule.ID, value: w.value}
		}
	}
	if c.whole && !s.mayHaveAll(c) {
		return
	}
	if c.releases && !c.Rule.DryRun {
		s.owners[c.Rule.keys[0]] = c.Rule.ID
	}
	for _, w := range c.wants {
		if !s.covers(w.key) {
			continue
		}
		granted, conflict := s.mayHave(c, w)
		live, present := w.key.ValueOn(s.Node.Node)
		switch {
		case conflict != "":
			c.raise(Failed, ReasonConflict, conflict)
			if _, taken := s.holders[w.key]; !taken && !c.Rule.DryRun && s.owners[w.key] == c.Rule.ID {
				s.hold(c, w.key, s.before.Rules[c.Rule.ID]) // The new value does not fit, so the old one stays.
			}
		case granted && !c.Rule.DryRun:
			s.grant(c, w)
		case granted && (!present || live != w.value):
			c.markChanging()
		}
	}
	if c.Rule.DryRun && slices.ContainsFunc(s.before.Rules[c.Rule.ID].Keys, func(key ownership.Key) bool { return !c.wantsKey(key) }) {
		c.markChanging()
	}
}

func (s settlement) isForeign(key ownership.Key) bool {
	_, present := key.ValueOn(s.Node.Node)
	_, ours := s.owners[key]
	return present && !ours
}

func (c *Proposal) wantsKey(key ownership.Key) bool {
	return slices.ContainsFunc(c.wants, func(w want) bool { return w.key == key })
}

// mayHaveAll withdraws all of a claim's wants if one is denied. The rule keeps
// what it has, unless part of that is what it lost: then the rest goes too.
func (s settlement) mayHaveAll(c *Proposal) bool {
	for _, w := range c.wants {
		if _, conflict := s.mayHave(c, w); conflict != "" {
			c.State, c.Reason, c.Message = Failed, ReasonConflict, conflict
			_, taken := s.holders[w.key]
			_, ours := s.owners[w.key]
			lost := slices.Contains(s.before.Rules[c.Rule.ID].Keys, w.key) && (taken || !ours)
			c.wants, c.undecided = nil, !lost
			return false
		}
	}
	return true
}

// mayHave reports whether a key goes to a claim. Where it does not, there is
// no conflict if the key will have a value that the rule is content with.
func (s settlement) mayHave(c *Proposal, w want) (granted bool, conflict string) {
	if w.key.Field == pb.Field_FIELD_TAINT {
		return true, "" // Gates share their taints, and adopt anyone's.
	}
	if other, taken := s.rival(c, w.key); taken {
		if other.value == w.value {
			return false, ""
		}
		return false, fmt.Sprintf("%s belongs to the older %s", w.key, other.rule)
	}
	live, _ := w.key.ValueOn(s.Node.Node)
	foreign := s.isForeign(w.key)
	switch first, noted := s.firstChoice[w.key]; {
	case w.key.Field == pb.Field_FIELD_RESOURCE && slices.Contains(s.Node.GetPluginResources(), w.key.Name):
		return false, fmt.Sprintf("%s belongs to a device plugin", w.key)
	case foreign && w.overridable && (live != w.value || !c.Rule.takeOver):
		return false, ""
	case foreign && !c.Rule.takeOver && live == w.value && !c.whole:
		return false, ""
	case foreign && !c.Rule.takeOver:
		return false, fmt.Sprintf("%s was set by someone else; remove it, or set takeOver", w.key)
	case noted && first.value != w.value:
		// Taken over, the key would show this value for a moment, and then pass to a rule that may not take it.
		return false, fmt.Sprintf("%s was set by someone else, and the older %s wants another value", w.key, first.rule)
	case w.key.Field == pb.Field_FIELD_ANNOTATION && len(w.value) > len(live) && s.annotationBytes+len(w.value)-len(live) > maxAnnotationBytes:
		return false, fmt.Sprintf("%s would take the node's annotations past %d KiB", w.key, maxAnnotationBytes>>10)
	default:
		return true, ""
	}
}

// rival returns the rule that comes before c for a key. Creation times are whole
// seconds, so of two rules made in the same one, the one that has the key is the older.
func (s settlement) rival(c *Proposal, key ownership.Key) (holder, bool) {
	if held, taken := s.holders[key]; taken {
		return held, true
	}
	owner := s.rules.Get(s.owners[key])
	if owner == nil || owner == c.Rule || !owner.Created.Equal(c.Rule.Created) {
		return holder{}, false
	}
	for _, other := range s.claims[slices.Index(s.claims, c):] {
		if other.Rule == owner && (other.undecided || owner.DryRun || other.wantsKey(key)) {
			value, _ := key.ValueOn(s.Node.Node)
			return holder{rule: owner.ID, value: value}, true
		}
	}
	return holder{}, false
}

func (s settlement) grant(c *Proposal, w want) {
	c.entry.Keys = append(c.entry.Keys, w.key)
	if w.overridable {
		c.entry.ValueDigests = with(c.entry.ValueDigests, w.key, ownership.Digest(w.value))
	}
	if held, shared := s.holders[w.key]; shared && held.present {
		return
	}
	s.holders[w.key] = holder{rule: c.Rule.ID, value: w.value, present: true}
	live, present := w.key.ValueOn(s.Node.Node)
	if present && live == w.value {
		return
	}
	if w.key.Field == pb.Field_FIELD_ANNOTATION {
		s.annotationBytes += len(w.key.Name) + len(w.value) - len(live)
	}
	c.markChanging()
	s.change(w.key, &w.value, c.Rule.ID, c.Message)
}

// keep carries a rule's entry over, and leaves its keys as they are. Only an older rule can take one.
func (s settlement) keep(c *Proposal) {
	before := s.before.Rules[c.Rule.ID]
	c.entry.Pool, c.entry.Gate = before.Pool, before.Gate
	for _, key := range before.Keys {
		if _, taken := s.holders[key]; s.covers(key) && (!taken || key.Field == pb.Field_FIELD_TAINT) {
			s.hold(c, key, before)
		}
	}
}

// hold records a key as c's without touching it.
func (s settlement) hold(c *Proposal, key ownership.Key, from ownership.Entry) {
	c.entry.Keys = append(c.entry.Keys, key)
	if digest, overridable := from.ValueDigests[key]; overridable {
		c.entry.ValueDigests = with(c.entry.ValueDigests, key, digest)
	}
	_, ours := s.owners[key]
	if _, taken := s.holders[key]; ours && !taken {
		value, present := key.ValueOn(s.Node.Node)
		s.holders[key] = holder{rule: c.Rule.ID, value: value, present: present}
	}
}

// dispose removes a key that no rule wants, unless one that is undecided may turn out to.
func (s settlement) dispose(key ownership.Key, owner string) {
	if _, present := key.ValueOn(s.Node.Node); !present {
		return
	}
	var last *Proposal
	for _, c := range s.claims {
		if c.undecided && !c.Rule.DryRun && slices.Contains(c.Rule.keys, key) {
			s.hold(c, key, s.before.Rules[owner])
			if c.entry.Devices == nil && c.Rule.Kind == ownership.KindOf(owner) {
				c.entry.Pool = s.before.Rules[owner].Pool
			}
			if key.Field == pb.Field_FIELD_TAINT {
				c.entry.Gate = s.inherited(c.Rule)
			}
			return
		}
		if c.Rule.ID == owner {
			last = c
		}
	}
	// The executor would refuse the whole action over a key that is no longer allowed.
	if CheckKey(key, s.rules.Allowed) != nil {
		return
	}
	switch {
	case last != nil:
		last.markChanging()
		s.change(key, nil, owner, last.Message)
	case s.rules.Get(owner) != nil:
		s.change(key, nil, owner, "the rule no longer selects the node")
	default:
		s.change(key, nil, owner, "the rule was deleted")
	}
}

func (p *Evaluation) change(key ownership.Key, to *string, rule, reason string) {
	change := &pb.Change{Field: key.Field, Key: key.Name, To: to, Rule: rule, Reason: reason}
	if from, present := key.ValueOn(p.Node.Node); present {
		change.From = &from
	}
	p.decision.Changes = append(p.decision.Changes, change)
}
