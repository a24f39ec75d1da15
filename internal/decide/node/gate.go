package node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// AwaitingReport is the reason recorded when a gate closes a node only because its hardware is not known yet.
const AwaitingReport = "the node has not passed yet, and its hardware is not known"

// overridden starts the reason that is recorded when an operator's override closes a node.
const overridden = "overridden"

// startUpPeriod is how long a new, untainted node counts as still starting. After that it counts as in use even if the
// record does not say that it has passed, because a gate that was in dry run recorded nothing.
const startUpPeriod = 10 * time.Minute

// gateEvaluation is the working state of one gate on one node.
type gateEvaluation struct {
	*Evaluation
	*gate

	proposal *Proposal
	state    ownership.Gate
	result   checkResult
	// tainted is set when the node has the gate's taint now, whoever added it.
	tainted bool
}

func (g *gate) Evaluate(e *Evaluation, p *Proposal) {
	run := g.evaluate(e, p, g.currentState(e, p.Rule))
	if run.state != (ownership.Gate{UID: p.Rule.UID}) {
		p.entry.Gate = run.state
	}
}

// evaluateWithoutRecord is Evaluate for a node whose record is damaged. The node counts as in use, so a continuous gate
// closes it if it fails. No gate opens it, because the record may have said that it has lost hardware.
func (g *gate) evaluateWithoutRecord(e *Evaluation, p *Proposal) {
	if closure := g.evaluate(e, p, ownership.Gate{Passed: true}).state.Closed; closure != nil {
		p.Message = "closed: " + closure.Reason + "; " + p.Message
	}
	p.clearsTaint, p.undecided, p.condition = false, len(p.wants) == 0, nil
}

func (g *gate) evaluate(e *Evaluation, p *Proposal, state ownership.Gate) gateEvaluation {
	run := gateEvaluation{Evaluation: e, gate: g, proposal: p, state: state}
	_, run.tainted = g.taint.key.ValueOn(e.Node.Node)
	run.result = g.runChecks(e, run.state)
	p.Gate.LacksCondition = run.result.lacksCondition
	isOverridden := run.applyOverride()
	if p.fails = isOverridden || run.result.failed(); !isOverridden {
		run.applyResult()
		run.limitEviction()
	}
	run.proposeCondition(isOverridden)
	if run.state.Closed != nil && e.holdsUnrecordedSlot(p.Rule) {
		run.holdSlot()
	}
	run.noteStall()
	return run
}

// applyOverride opens or closes the gate as an operator's override says. It returns false if no override is in effect.
func (g *gateEvaluation) applyOverride() bool {
	text, found := g.Node.GetAnnotations()[g.overrideKey]
	if !found {
		return false
	}
	override, err := ownership.ParseOverride(text)
	if err != nil {
		g.proposal.escalate(Failed, ReasonInvalidOverride, fmt.Sprintf("the annotation %s is ignored: %v", g.overrideKey, err))
		return false
	}
	if !g.now.Before(override.Until) {
		return false
	}
	g.wakeAt(override.Until)
	reason := fmt.Sprintf("%s until %s: %.200s", overridden, override.Until.UTC().Format(time.RFC3339), override.Reason)
	if override.State == ownership.GateOpen {
		g.state.Overridden = cmp.Or(g.state.OfMachine().Closed, g.state.Overridden)
		g.open(reason)
	} else {
		g.close(reason, false)
	}
	return true
}

// applyResult opens the gate, closes it or leaves it as it is, according to the result of its conditions and checks.
func (g *gateEvaluation) applyResult() {
	finished := g.mode != v1alpha1.Continuous && g.state.Passed && g.state.Closed == nil
	switch {
	case g.result.passed():
		g.onPass()
	case finished:
		// The gate has done its job. If the taint is put back now, we neither remove nor repair it.
		g.proposal.undecided = true
		g.setMessage("open: the node has passed, and under " + string(g.mode) + " that stands")
	case g.result.failed():
		g.onFailure(g.result.reason())
	case g.result.err != nil:
		g.proposal.freeze(Failed, ReasonExpressionFailed, g.result.err.Error())
	case !g.state.Passed && (g.nodeIsNewerThan(g.proposal.Rule) || g.state.Reboot != nil) && !g.wouldEvict():
		g.proposal.escalate(Unknown, "", "")
		g.onFailure(AwaitingReport)
	default:
		g.proposal.freeze(Unknown, "", g.whyUndecided(g.result.unknown))
	}
}

// onPass opens the gate on a node that passes, unless hardware has been lost or the node must wait.
func (g *gateEvaluation) onPass() {
	closure := g.state.Closed
	if lifted := g.state.Overridden; lifted != nil {
		if why := g.whyStillClosed(lifted); why != "" {
			g.onFailure(why)
			return
		}
		g.state.Overridden = nil
	}
	why := g.whyStillClosed(closure)
	if why != hardwareWasLost && g.nodeCondition != "" {
		g.state.PassedChecks, g.state.PassedIn = g.checksDigest, cmp.Or(g.Node.GetSystem().GetBootId(), g.state.PassedIn)
	}
	// The time for which the node has passed runs while it waits for an acceptance.
	recovering := closure != nil && closure.WasOpen && why != hardwareWasLost && !g.waitElapsed(true, g.recoverAfter)
	switch {
	case why != "":
		g.close(why, false)
	case recovering:
		g.close("passing again, and waiting out recoverAfter", false)
		g.proposal.escalate(Pending, "", g.proposal.Message)
	default:
		// Passed is not recorded on a node that is older than a continuous gate and has never failed it. Creating a
		// gate would otherwise cause a write to every node.
		g.state.Passed = g.state.Passed || closure != nil || g.mode != v1alpha1.Continuous || g.nodeIsNewerThan(g.proposal.Rule)
		g.state.Reboot = nil
		g.open("every condition and check holds")
	}
}

// These are the reasons why a node that passes stays closed until an operator acts.
const (
	hardwareWasLost  = "the checks pass, but hardware has been lost since they failed; restore it, or run `muster accept`"
	recoveryIsManual = "passing again, but recovery is Manual; run `muster accept`"
)

// whyStillClosed returns one of those reasons for a closure, which may be nil, or "" if neither applies.
func (g *gateEvaluation) whyStillClosed(closure *ownership.Closure) string {
	switch {
	case closure == nil:
		return ""
	case g.passesThroughLoss(closure):
		return hardwareWasLost
	case closure.AwaitsAccept && g.manual:
		return recoveryIsManual
	default:
		return ""
	}
}

// onFailure closes the gate on a node that fails. An open node that is in use first waits for failAfter, and then for a
// slot under maxUnavailable.
func (g *gateEvaluation) onFailure(reason string) {
	switch inUse := g.wasOpen(); {
	case g.state.Closed != nil || g.tainted || g.taintedWithOtherEffect() || !inUse:
		g.close(reason, inUse)
	case !g.waitElapsed(false, g.failAfter):
		g.setMessage("open, and waiting out failAfter: " + reason)
		g.proposal.escalate(Pending, "", g.proposal.Message)
	case slices.Contains(g.held, g.proposal.Rule):
		g.hold("held open by maxUnavailable: " + reason)
	default:
		g.proposal.Gate.WillDisrupt = true
		g.close(reason, true)
	}
	if closure := g.state.Closed; closure != nil {
		updated := *closure
		if updated.Reason == AwaitingReport {
			updated.Reason = reason
		}
		if lifted := g.state.Overridden; lifted != nil {
			updated.Devices, updated.Suspects, updated.AwaitsAccept = lifted.Devices.Merge(updated.Devices), lifted.Suspects, lifted.AwaitsAccept
			g.state.Overridden = nil
		}
		updated.AwaitsAccept = g.manual && (updated.AwaitsAccept || g.result.failed() && (updated.WasOpen || g.state.Passed))
		g.rememberFailingHardware(&updated)
		g.state.Closed = &updated
	}
}

// nodeIsNewerThan reports whether the node was created after a gate. Creation times are whole seconds, so a tie is
// broken by which of the two the planner saw first.
func (e *Evaluation) nodeIsNewerThan(rule *Rule) bool {
	created := e.Node.GetCreated().AsTime()
	return created.After(rule.Created) || created.Equal(rule.Created) && e.Joined.After(rule.Seen)
}

// oldEnoughToBeInUse reports whether the node may be in use although no record says that it has passed a gate.
func (e *Evaluation) oldEnoughToBeInUse(rule *Rule) bool {
	return !e.nodeIsNewerThan(rule) || e.now.Sub(e.Node.GetCreated().AsTime()) >= startUpPeriod
}

// wasOpen reports whether the node has been in use, so that closing it counts against maxUnavailable.
func (g *gateEvaluation) wasOpen() bool {
	switch {
	case g.state.Passed:
		return true
	case g.state.Reboot != nil:
		return false
	case g.tainted:
		return g.before.Rules[g.owners[g.taint.key]].Gate.Disrupted()
	default:
		return g.oldEnoughToBeInUse(g.proposal.Rule)
	}
}

// hold reports that the gate needs a slot and has none.
func (g *gateEvaluation) hold(message string) {
	g.proposal.Gate.Held = true
	g.proposal.escalate(Held, ReasonMaxUnavailable, message)
}

// close asks for the taint. If the gate is already closed it keeps the recorded time and reason, so that a link which
// flaps on a closed node causes no writes.
func (g *gateEvaluation) close(reason string, wasOpen bool) {
	if g.state.Closed == nil {
		g.state.Closed = &ownership.Closure{Since: g.recordedNow(), Reason: reason, WasOpen: wasOpen}
	}
	g.proposal.wants = []want{g.taint}
	g.setMessage("closed: " + reason)
}

func (g *gateEvaluation) open(reason string) {
	g.state.Closed, g.proposal.clearsTaint = nil, true
	g.setMessage("open: " + reason)
}

// setMessage sets the verdict's message, unless that already reports a failure.
func (g *gateEvaluation) setMessage(message string) {
	if g.proposal.State != Failed {
		g.proposal.Message = message
	}
}
