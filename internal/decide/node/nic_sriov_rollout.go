package node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	// drainWait is how long a tainted node waits for its functions to fall out of use, before it gives up its taint and
	// its slot. It asks again after retryWait, or as soon as they are free.
	drainWait = 10 * time.Minute
	retryWait = 30 * time.Minute
	// schedulingWait is how long after the taint the functions are left alone. A pod that was bound to the node just before
	// the taint has not taken its function yet.
	schedulingWait = 3 * time.Second
	// stallWait is how long a node may have its slot before the status names it as the reason why nothing moves.
	stallWait = 15 * time.Minute
)

// rollout is the working state of one SR-IOV policy on one node.
type rollout struct {
	*Evaluation
	*sriovPolicy

	proposal *Proposal
	plans    []adapterPlan
	// stored is the policy's state in the Node's record, and next is the state to write.
	stored, next ownership.Gate
}

// rollOut decides what a policy does about the adapters that it was given.
func (s *sriovPolicy) rollOut(e *Evaluation, p *Proposal, addresses []string) {
	stored := e.before.Rules[p.Rule.ID].Gate
	r := rollout{Evaluation: e, sriovPolicy: s, proposal: p, stored: stored, next: stored}
	p.NIC.Proved = stored.Rollout.Proved == s.digest
	if why := e.whyAdaptersUnknown(); why != "" && len(addresses) > 0 && !p.undecided {
		p.freeze(Unknown, "", why)
	}
	if p.Selected && !p.undecided {
		r.decide(addresses)
	}
	if p.Selected || p.undecided {
		r.reportStall()
	}
}

func (r *rollout) decide(addresses []string) {
	p := r.proposal
	if len(addresses) > 0 {
		r.wakeAt(r.Adapters.At.Add(AdapterReportTTL))
		if p.State == Converged {
			p.Message = fmt.Sprintf("%s on %s", r.want, joinSome(addresses, maxDevicesNamed, ", "))
		}
	}
	for _, address := range addresses {
		r.plans = append(r.plans, r.assess(r.Evaluation, p, address))
	}
	switch {
	case r.any(needsSlot, needsTaint):
		r.seekSlot()
	case r.stored.Rollout.Slot != "" && !r.any(needsTime, needsChange) && !r.isHalfDone():
		if r.releaseSlot(); r.hadSlot() && p.State != Failed && len(r.plans) > 0 {
			r.next.Rollout.Proved = r.digest
		}
	}
	if !r.any(needsTaint, needsTime) {
		r.next.Rollout.RetryAt = time.Time{}
	}
	if p.clearsTaint = r.next.Closed == nil; !p.clearsTaint {
		p.Want(reconfiguringTaint, "")
	}
	if p.Rule.DryRun {
		return
	}
	if r.next.UID = ""; r.next != (ownership.Gate{}) {
		p.entry.Gate = r.next
		p.entry.Gate.UID = p.Rule.UID
	}
	for _, a := range r.plans {
		r.record(a)
		r.startChange(a)
	}
}

func (r *rollout) any(needs ...adapterNeed) bool {
	return slices.ContainsFunc(r.plans, func(a adapterPlan) bool { return slices.Contains(needs, a.need) })
}

// hadSlot reports whether the Node's record gives it a slot for the present spec.
func (r *rollout) hadSlot() bool { return r.stored.Rollout.Slot == r.digest }

// isHalfDone reports whether one of our changes has failed or was interrupted, and the adapter is still not as wanted.
func (r *rollout) isHalfDone() bool {
	return slices.ContainsFunc(r.plans, func(a adapterPlan) bool { return a.need != needsNothing && isLeftHalfDone(a.reported) })
}

// waitingFor says which functions are in use, if that is all that keeps the node from being finished. Otherwise it
// returns "".
func (r *rollout) waitingFor() (waiting string) {
	for _, a := range r.plans {
		switch {
		case a.need == needsNothing, a.need == needsOperator:
		case len(a.WaitFor) == 0 || a.failed(r.want):
			return ""
		default:
			waiting = cmp.Or(waiting, a.Waiting())
		}
	}
	return waiting
}

// seekSlot is for a node with a change that needs a slot.
func (r *rollout) seekSlot() {
	p, waiting := r.proposal, r.waitingFor()
	// A node on which a change has failed, or is under way, keeps its slot through an edit. So it is the one that tries
	// the correction, and no further node is put at risk.
	mustFinish := r.stored.Rollout.Slot != "" && (r.isHalfDone() || r.any(needsTime))
	switch {
	case p.Rule.DryRun:
		p.Gate.WillDisrupt = true
	case r.hadSlot() && waiting != "" && r.stored.Closed != nil && r.hasPassed(r.stored.Rollout.Since.Add(drainWait)):
		r.releaseSlot()
		r.next.Rollout.RetryAt = r.recordedNow().Add(retryWait)
		r.reportRetry(waiting)
		return
	case r.hadSlot(), mustFinish:
	case waiting != "" && !r.SkipWaits && !r.hasPassed(r.stored.Rollout.RetryAt):
		r.reportRetry(waiting)
		return
	case slices.Contains(r.held, p.Rule):
		r.releaseSlot()
		r.reportNoSlot()
		return
	default:
		p.Gate.WillDisrupt = true
	}
	r.takeSlot()
	if waiting != "" {
		p.escalate(Held, string(sriov.InUse), "waiting until no virtual function is in use: "+waiting)
	}
}

func (r *rollout) takeSlot() {
	if !r.hadSlot() {
		r.next.Rollout.Slot, r.next.Rollout.Since, r.next.Rollout.RetryAt = r.digest, r.recordedNow(), time.Time{}
	}
	if i := slices.IndexFunc(r.plans, func(a adapterPlan) bool { return a.need == needsTaint }); i >= 0 && r.next.Closed == nil {
		r.next.Closed = &ownership.Closure{Since: r.recordedNow(), Reason: "reconfiguring " + r.plans[i].describe(), WasOpen: true}
	}
	if r.proposal.State == Pending && r.next.Closed != nil {
		r.proposal.Message = r.next.Closed.Reason
	}
}

func (r *rollout) releaseSlot() {
	r.next.Closed, r.next.Rollout.Slot, r.next.Rollout.Since = nil, "", time.Time{}
}

func (r *rollout) reportNoSlot() {
	p, why := r.proposal, "waiting for a slot under maxUnavailable: "
	if r.isProved != nil && !r.isProved(p.Rule) {
		why = "waiting until the change has worked on a first node: "
	}
	i := slices.IndexFunc(r.plans, func(a adapterPlan) bool { return a.need >= needsSlot })
	p.Gate.Held = true
	p.escalate(Held, ReasonMaxUnavailable, why+r.plans[i].describe())
}

func (r *rollout) reportRetry(waiting string) {
	r.proposal.escalate(Held, string(sriov.InUse), fmt.Sprintf("its virtual functions stayed in use for ten minutes, so it is tried again when they are free, or at %s: %s",
		r.next.Rollout.RetryAt.Format(time.RFC3339), waiting))
}

// reportStall fails a node that has had its slot for long with nothing to say why, as when it went down during its
// change. It keeps the slot, because the change may be what took it down.
func (r *rollout) reportStall() {
	p := r.proposal
	if r.next.Rollout.Slot != "" && p.State < Held && p.Message != deferredMessage && r.hasPassed(r.next.Rollout.Since.Add(stallWait)) {
		p.escalate(Failed, ReasonStalled, "it has had a slot for over 15 minutes, and keeps it: "+p.Message)
	}
}

// record brings an adapter's entry in the next record up to date.
func (r *rollout) record(a adapterPlan) {
	entry := ownership.Adapter{Address: a.address, Policy: r.proposal.Rule.Name, Want: r.want}
	switch upToDate := a.Verdict == sriov.UpToDate; {
	case upToDate && r.want.NumVFs == 0:
		r.forgetAdapter(a.address)
	case upToDate && (a.isOurs() || r.takeOver), a.need == needsChange:
		r.recordAdapter(entry)
	case a.need >= needsSlot && r.next.Rollout.Slot != "" && a.isOurs():
		entry.Want = a.recorded.Want
		r.recordAdapter(entry)
	case a.need != needsTime && a.recorded.NumVFs == 0 && a.state.NumVFs == 0:
		r.forgetAdapter(a.address) // The node has given its slot up without creating anything.
	}
}

// startChange asks the provisioner for an adapter's change, if the Node's record already allows it.
func (r *rollout) startChange(a adapterPlan) {
	isListed := a.recorded.Policy == r.proposal.Rule.Name
	keepsSlot := r.hadSlot() && r.next.Rollout.Slot == r.digest && (isListed || !a.isOurs())
	switch {
	case a.need == needsChange && isListed && (a.recorded.Want == r.want || keepsSlot), a.need == needsSlot && keepsSlot:
		r.start(a, r.want, false)
	case a.need == needsTaint && keepsSlot:
		_, tainted := reconfiguringTaint.ValueOn(r.Node.Node)
		if tainted && r.stored.Closed != nil && len(a.WaitFor) == 0 && (a.state.NumVFs == 0 || r.hasPassed(r.stored.Closed.Since.Add(schedulingWait))) {
			r.start(a, r.want, true)
		}
	case a.need == needsOperator, a.need >= needsSlot && r.next.Rollout.Slot == "":
		// A node that reboots while an edit cannot go ahead gets back the functions that it had.
		if earlier := a.recorded.Want; isListed && earlier.NumVFs > 0 && sriov.Compare(a.state, earlier).Verdict == sriov.Harmless {
			r.start(a, earlier, false)
		}
	}
}

// hasPassed reports whether a time has come. If it has not, the node is decided again then.
func (e *Evaluation) hasPassed(at time.Time) bool {
	if e.now.Before(at) {
		e.wakeAt(at)
		return false
	}
	return true
}

// recordedNow returns the time as a record stores it.
func (e *Evaluation) recordedNow() time.Time { return e.now.UTC().Truncate(time.Second) }
