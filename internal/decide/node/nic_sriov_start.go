package node

import (
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// record brings an adapter's entry in the next record up to date.
func (r *rollout) record(a adapterPlan) {
	entry := ownership.Adapter{Address: a.address, Policy: r.proposal.Rule.Name, Want: r.want}
	hasSlot, upToDate := r.next.Rollout.Slot != "", a.Verdict == sriov.UpToDate
	switch {
	case upToDate && (a.isOurs() || r.takeOver):
		entry.Changing = hasSlot && a.recorded.Changing
	case a.need >= needsChange && hasSlot && a.isOurs():
		entry.Want, entry.Changing = a.recorded.Want, true
	case a.need == needsChange:
	case a.recorded.Address == "" || a.need == needsTime:
		return
	default: // The change has to wait, or cannot be made.
		entry.Want, entry.Changing = a.recorded.Want, a.recorded.Changing && isUnsettled(a.reported)
	}
	if entry.NumVFs == 0 && a.state.NumVFs == 0 && !entry.Changing {
		r.forgetAdapter(a.address) // Nothing on it is ours, so functions that appear later are someone else's.
	} else {
		r.recordAdapter(entry)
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
		r.restore(a)
	}
}

// restore gives an adapter back its recorded functions, if that is harmless. It is for a node that reboots while an
// edit cannot go ahead.
func (r *rollout) restore(a adapterPlan) {
	if earlier := a.recorded.Want; a.recorded.Policy == r.proposal.Rule.Name && earlier.NumVFs > 0 && sriov.Compare(a.state, earlier).Verdict == sriov.Harmless {
		r.start(a, earlier, false)
	}
}

// restoreWhileInvalid is restore for a policy that cannot say which adapters it selects.
func (r *rollout) restoreWhileInvalid() {
	for _, recorded := range r.before.NICs.Adapters {
		if reported := r.reportedAdapter(recorded.Address); reported != nil && reported.GetProblem() == nil && !r.proposal.Rule.DryRun {
			r.restore(adapterPlan{address: recorded.Address, reported: reported, state: sriov.StateOf(reported, r.Adapters.Report.GetDrivers()), recorded: recorded})
		}
	}
}

// start asks the provisioner for a change, unless it is backing off from that same change.
func (e *Evaluation) start(a adapterPlan, want sriov.Want, allowDisruption bool) {
	if !a.failed(want) || a.reported.GetFailure().GetRetryDue() {
		change := &pb.AdapterChange{PciAddress: a.address, Config: want.Config(), AllowDisruption: allowDisruption}
		e.decision.NICs.Adapters = append(e.decision.NICs.Adapters, change)
	}
}
