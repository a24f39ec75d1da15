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
	if !p.Selected && !p.undecided {
		return
	}
	if !p.undecided {
		r.decide(addresses)
	} else if p.State == Failed && p.Selected {
		r.restoreWhileInvalid()
	}
	r.countUnfinishedAdapters()
	r.reportStall()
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
	case r.any(needsSlot, needsTaint), r.mustFinish() && r.any(needsChange):
		r.seekSlot()
	case r.stored.Rollout.Slot != "" && !r.any(needsTime, needsChange) && !r.mustFinish():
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

// mustFinish reports whether a change that was begun under a slot has failed or is still under way. The node then keeps
// its slot, or takes it back, whatever the policy has become. So it is the node that tries a correction, and no further
// node is put at risk.
func (r *rollout) mustFinish() bool {
	return slices.ContainsFunc(r.plans, func(a adapterPlan) bool {
		return (a.recorded.Changing || r.stored.Rollout.Slot != "") && a.need != needsNothing && (a.reported == nil || isUnsettled(a.reported))
	})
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
//
// A node whose functions are in use may wait ten minutes for nothing. So it lets the idle nodes go first, and if it is
// the first node, for which the whole fleet waits, it gives its slot up to them.
func (r *rollout) seekSlot() {
	p, waiting, progress := r.proposal, r.waitingFor(), r.progressOf(r.proposal.Rule)
	switch busy := waiting != ""; {
	case p.Rule.DryRun:
		p.Gate.WillDisrupt = true
	case busy && r.hadSlot() && r.stored.Closed != nil && r.hasPassed(r.stored.Rollout.Since.Add(drainWait)):
		r.releaseSlot()
		r.next.Rollout.RetryAt = r.recordedNow().Add(retryWait)
		r.reportRetry(waiting)
		return
	case r.mustFinish():
	case busy && !r.SkipWaits && !r.hasPassed(r.stored.Rollout.RetryAt):
		r.reportRetry(waiting)
		return
	case busy && progress.IdleWaiting && (!r.hadSlot() || !progress.Proved):
		r.releaseSlot()
		r.reportWait("idle nodes go first")
		return
	case r.hadSlot() && !isPaused(p.Rule):
	case slices.Contains(r.held, p.Rule):
		r.releaseSlot()
		r.reportNoSlot(progress)
		p.NIC.IdleWaiting = !busy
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
	// A node that takes its slot back also takes back its taint, if its change has already cost it its functions.
	isDisruptive := func(a adapterPlan) bool {
		return a.need == needsTaint || a.need >= needsChange && r.stored.Rollout.Slot == "" && a.recorded.Changing && a.recorded.NumVFs > 0
	}
	if i := slices.IndexFunc(r.plans, isDisruptive); i >= 0 && r.next.Closed == nil {
		r.next.Closed = &ownership.Closure{Since: r.recordedNow(), Reason: "reconfiguring " + r.plans[i].describe(), WasOpen: true}
	}
	if r.proposal.State == Pending && r.next.Closed != nil {
		r.proposal.Message = r.next.Closed.Reason
	}
}

func (r *rollout) releaseSlot() {
	r.next.Closed, r.next.Rollout.Slot, r.next.Rollout.Since = nil, "", time.Time{}
}

func (r *rollout) reportNoSlot(progress Progress) {
	switch r.proposal.Gate.Held = true; {
	case isPaused(r.proposal.Rule):
		r.reportWait("the rollout is paused, because maxUnavailable is 0")
	case !progress.Proved:
		r.reportWait("waiting until the change has worked on a first node")
	default:
		r.reportWait("waiting for a slot under maxUnavailable")
	}
}

func (r *rollout) reportWait(why string) {
	i := slices.IndexFunc(r.plans, func(a adapterPlan) bool { return a.need >= needsSlot })
	r.proposal.escalate(Held, ReasonMaxUnavailable, why+": "+r.plans[i].describe())
}

func (r *rollout) reportRetry(waiting string) {
	r.proposal.escalate(Held, string(sriov.InUse), fmt.Sprintf("its virtual functions stayed in use for ten minutes, so it is tried again when they are free, or at %s: %s",
		r.next.Rollout.RetryAt.Format(time.RFC3339), waiting))
}

// countUnfinishedAdapters counts a node against the policy's slots as soon as its record shows a change that was not
// finished. The policy may not have its slot back yet, and no other node may take it meanwhile.
func (r *rollout) countUnfinishedAdapters() {
	p := r.proposal
	for _, adapter := range r.before.NICs.Adapters {
		switch {
		case !adapter.Changing || p.Rule.DryRun:
		case p.undecided || slices.Contains(p.adapters, adapter.Address):
			p.Gate.Disrupted = true
		case adapter.Policy == p.Rule.Name && isUnsettled(r.reportedAdapter(adapter.Address)):
			p.escalate(Failed, string(sriov.NotApplied), adapter.Address+" was left half configured, and `select` is no longer true for it")
		}
	}
}

// reportStall fails a node that keeps its slot with nothing else to say why, as when it went down during its change. It
// keeps the slot because the change may be what took it down.
func (r *rollout) reportStall() {
	switch p := r.proposal; {
	case p.Rule.DryRun && r.stored.Rollout.Slot != "":
		p.escalate(Failed, ReasonStalled, "a dry run writes nothing, so the node keeps its slot and any taint until dryRun is turned off or the policy is deleted")
	case !p.Rule.DryRun && r.next.Rollout.Slot != "" && p.State < Held && p.Message != deferredMessage && r.hasPassed(r.next.Rollout.Since.Add(stallWait)):
		p.escalate(Failed, ReasonStalled, "it has had a slot for over 15 minutes, and keeps it: "+p.Message)
	}
}
