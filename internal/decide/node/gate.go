package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// AwaitingReport is the reason for a closure that no failure has caused.
const AwaitingReport = "the node has not passed yet, and its hardware is not known"

// startUp is how long a new node without the taint counts as not yet opened. After
// that it is in use, marker or not: a gate that spent a month in dry run has marked none.
const startUp = 10 * time.Minute

// gating is one gate being decided on one node.
type gating struct {
	*Evaluation
	*gate

	claim *Proposal
	state ownership.Gate
	found findings
	// tainted is set when the node has the taint now, from whomever.
	tainted bool
}

func (g *gate) Evaluate(p *Evaluation, c *Proposal) {
	s := gating{Evaluation: p, gate: g, claim: c, state: g.resume(p, c.Rule)}
	_, s.tainted = g.taint.key.ValueOn(p.Node.Node)
	s.found = g.examine(p, s.state)
	c.Gate.LacksCondition = s.found.lacksCondition
	if !s.followOverride() {
		s.followFindings()
	}
	if s.state != (ownership.Gate{UID: c.Rule.UID}) {
		c.entry.Gate = s.state
	}
}

func (s *gating) followOverride() (overridden bool) {
	text, found := s.Node.GetAnnotations()[s.overrideKey]
	if !found {
		return false
	}
	override, err := ownership.ParseOverride(text)
	if err != nil {
		s.claim.raise(Failed, ReasonInvalidOverride, fmt.Sprintf("the annotation %s is ignored: %v", s.overrideKey, err))
		return false
	}
	if !s.now.Before(override.Until) {
		return false
	}
	s.wakeAt(override.Until)
	reason := fmt.Sprintf("overridden until %s: %.200s", override.Until.UTC().Format(time.RFC3339), override.Reason)
	if override.State == ownership.GateOpen {
		s.open(reason)
	} else {
		s.close(reason, false)
	}
	return true
}

func (s *gating) followFindings() {
	finished := s.mode != v1alpha1.Continuous && s.state.Passed && s.state.Closed == nil
	switch {
	case s.found.passed():
		s.onPass()
	case finished:
		s.claim.undecided = true // A taint that is put back now is not ours to remove, or to repair.
		s.say("open: the node has passed, and under " + string(s.mode) + " that stands")
	case s.found.failed():
		s.onFailure(s.why(s.found))
	case s.found.err != nil:
		s.claim.freeze(Failed, ReasonExpressionFailed, s.found.err.Error())
	case !s.state.Passed && (s.isNewcomer() || s.state.Reboot != nil):
		s.claim.raise(Unknown, "", "")
		s.onFailure(AwaitingReport)
	default:
		s.claim.freeze(Unknown, "", s.decision.Unknown)
	}
}

func (s *gating) onPass() {
	closure := s.state.Closed
	switch {
	// A check such as gpus.all(...) passes once the GPU that failed it has vanished.
	case closure != nil && s.claim.Rule.readsHardware && !s.Machine.Presence.Covers(closure.Presence):
		s.close("the checks pass, but hardware has been lost since they failed; restore it, or run `muster accept`", false)
	case closure != nil && closure.WasOpen && !s.waited(true, s.recoverAfter):
		s.close("passing again, and waiting out recoverAfter", false)
		s.claim.raise(Pending, "", s.claim.Message)
	default:
		// A node that was there first and has never failed needs no marker, which spares a new gate a write to every node.
		s.state.Passed = s.state.Passed || closure != nil || s.mode != v1alpha1.Continuous || s.isNewcomer()
		s.state.Reboot = nil
		s.open("every condition and check holds")
	}
}

func (s *gating) onFailure(reason string) {
	switch inUse := s.wasOpen(); {
	case s.state.Closed != nil || s.tainted || !inUse:
		s.close(reason, inUse)
	case !s.waited(false, s.failAfter):
		s.say("open, and waiting out failAfter: " + reason)
		s.claim.raise(Pending, "", s.claim.Message)
	case slices.Contains(s.held, s.claim.Rule):
		s.claim.Gate.Held = true
		s.claim.raise(Held, ReasonBudget, "held open by maxUnavailable: "+reason)
	default:
		s.claim.Gate.WillDisrupt = true
		s.close(reason, true)
	}
	if closure := s.state.Closed; closure != nil {
		updated := *closure
		if updated.Reason == AwaitingReport {
			updated.Reason = reason
		}
		if s.found.hardwareFailed {
			updated.Presence = updated.Presence.Max(s.Machine.Presence)
		}
		s.state.Closed = &updated
	}
}

// isNewcomer reports whether the node is newer than the gate. Creation times are
// whole seconds, so within one it goes by which the planner saw first.
func (s *gating) isNewcomer() bool {
	created, rule := s.Node.GetCreated().AsTime(), s.claim.Rule
	return created.After(rule.Created) || created.Equal(rule.Created) && s.Joined.After(rule.Seen)
}

// wasOpen reports whether the node has been in use, so that closing it counts against maxUnavailable.
func (s *gating) wasOpen() bool {
	switch {
	case s.state.Passed:
		return true
	case s.state.Reboot != nil:
		return false
	case s.tainted:
		return s.before.Rules[s.owners[s.taint.key]].Gate.Disrupted()
	default:
		return !s.isNewcomer() || s.now.Sub(s.Node.GetCreated().AsTime()) >= startUp
	}
}

// close keeps an earlier closure as it is, so that a link flapping behind a closed gate causes no write.
func (s *gating) close(reason string, tripped bool) {
	if s.state.Closed == nil {
		s.state.Closed = &ownership.Closure{Since: s.now.UTC().Truncate(time.Second), Reason: reason, WasOpen: tripped}
	}
	s.claim.wants = []want{s.taint}
	s.say("closed: " + reason)
}

func (s *gating) open(reason string) {
	s.state.Closed, s.claim.releases = nil, true
	s.say("open: " + reason)
}

func (s *gating) say(message string) {
	if s.claim.State != Failed {
		s.claim.Message = message
	}
}
