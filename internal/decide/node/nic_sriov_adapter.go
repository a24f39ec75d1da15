package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// adapterNeed says what one of a policy's adapters needs next.
type adapterNeed uint8

const (
	// needsNothing means that it is as wanted, and that the probe shows so too.
	needsNothing adapterNeed = iota
	// needsTime means that it is being changed or cannot be read, or that the probe has yet to show its change.
	needsTime
	// needsOperator means that the change is impossible, or that the functions are someone else's.
	needsOperator
	// needsChange means a harmless change that may be made with no slot.
	needsChange
	// needsSlot means a harmless change to a spec that no node has proved yet, or whose rollout is paused.
	needsSlot
	// needsTaint means a disruptive change, which takes a slot too.
	needsTaint
)

// adapterPlan is how one adapter stands against its policy.
type adapterPlan struct {
	sriov.Plan

	address string
	need    adapterNeed
	// reported is nil if the provisioner does not list the adapter.
	reported *pb.Adapter
	state    sriov.State
	// recorded is the adapter's entry in the Node's record. It is zero if there is none.
	recorded ownership.Adapter
}

// isOurs reports whether the adapter has no functions that something else created. An unfinished change shows that we
// created them even if the record has been lost.
func (a adapterPlan) isOurs() bool {
	return a.recorded.Address != "" || a.state.NumVFs == 0 || a.state.Unfinished != nil
}

// assess compares an adapter with the policy's spec, and puts what stands in the way into the verdict.
func (s *sriovPolicy) assess(e *Evaluation, p *Proposal, address string) adapterPlan {
	a := adapterPlan{address: address, need: needsTime, reported: e.reportedAdapter(address)}
	a.recorded, _ = e.before.NICs.Adapter(address)
	switch problem := a.reported.GetProblem(); {
	case a.reported == nil:
		p.escalate(Unknown, "", "the provisioner has not reported "+address)
		return a
	case problem.GetReason() == string(sriov.Busy):
		p.escalate(Pending, "", address+" is being configured")
		s.reportFailure(p, a)
		return a
	case problem != nil:
		p.escalate(Failed, problem.GetReason(), address+": "+problem.GetMessage())
		return a
	}
	a.state = sriov.StateOf(a.reported, e.Adapters.Report.GetDrivers())
	switch a.Plan = sriov.Compare(a.state, s.want); {
	case a.Verdict == sriov.UpToDate && a.isShownBy(e.Machine):
		a.need = needsNothing
	case a.Verdict == sriov.UpToDate:
		p.escalate(Pending, "", address+" is configured, and the probe has yet to show it")
	case a.Verdict == sriov.Impossible:
		a.need = needsOperator
		p.escalate(Failed, string(a.Problem.Reason), address+": "+a.Problem.Message)
	case !a.isOurs() && !s.takeOver:
		a.need = needsOperator
		p.escalate(Failed, ReasonConflict, fmt.Sprintf("%s has %d virtual functions that something else created, or that the Node's record has lost; remove them, or set takeOver", address, a.state.NumVFs))
	default:
		a.need = s.needOfChange(e, p.Rule, a)
		s.reportFailure(p, a)
		e.noteNICChange(p, address, a.current().String(), s.want.String(), a.describe())
		if changes := e.decision.NICs.Changes; !p.Rule.DryRun && a.losesFunctions(s.want) {
			e.decision.NICs.Removals = append(e.decision.NICs.Removals, changes[len(changes)-1])
		}
	}
	return a
}

func (s *sriovPolicy) needOfChange(e *Evaluation, rule *Rule, a adapterPlan) adapterNeed {
	restores := a.recorded.Address != "" && a.recorded.Want == s.want
	switch {
	case a.Verdict == sriov.Disruptive:
		return needsTaint
	case restores || e.progressOf(rule).Proved && !isPaused(rule):
		return needsChange
	default:
		return needsSlot
	}
}

// failed reports whether the provisioner's last attempt at a configuration failed.
func (a adapterPlan) failed(want sriov.Want) bool {
	return a.reported.GetFailure() != nil && sriov.WantOf(a.reported.GetFailure().GetConfig()) == want
}

func (s *sriovPolicy) reportFailure(p *Proposal, a adapterPlan) {
	if problem := a.reported.GetFailure().GetProblem(); a.failed(s.want) {
		p.escalate(Failed, cmp.Or(problem.GetReason(), string(sriov.WriteFailed)), a.address+": "+problem.GetMessage())
	}
}

// isPaused reports whether a policy's maxUnavailable is 0.
func isPaused(rule *Rule) bool { return rule.MaxUnavailable.Of(1) == 0 && !rule.DryRun }

// isShownBy reports whether the probe's report has the adapter's functions as the provisioner's does. The taint stays
// until it does, so that pools publish the new functions before pods are let in.
func (a adapterPlan) isShownBy(m *machine.Machine) bool {
	adapter := m.Device(a.address)
	return int(adapter.GetNic().GetNumVfs()) == a.state.NumVFs && !slices.Contains(adapter.GetUnknown(), machine.FieldNumVFs) &&
		!slices.ContainsFunc(m.Devices, func(device *pb.Device) bool {
			return device.GetPhysfn() == a.address && !hasFunctionWith(a.reported, device.GetDriver())
		})
}

func hasFunctionWith(adapter *pb.Adapter, driver string) bool {
	return slices.ContainsFunc(adapter.GetVirtual(), func(group *pb.FunctionGroup) bool { return group.GetDriver() == driver })
}

// losesFunctions reports whether a configuration would leave pods with fewer functions of the kind that they have now.
func (a adapterPlan) losesFunctions(want sriov.Want) bool {
	return want.NumVFs < a.state.NumVFs || slices.ContainsFunc(a.state.VFs, func(f sriov.Function) bool { return f.Driver != "" && !want.AcceptsDriver(f.Driver) })
}

// current returns the adapter's configuration as a policy would give it, going by its first virtual function.
func (a adapterPlan) current() sriov.Want {
	current := sriov.Want{NumVFs: a.state.NumVFs}
	if len(a.state.VFs) > 0 {
		first := a.state.VFs[0]
		if current.Driver = first.Driver; len(first.Interfaces) > 0 {
			current.MTU = first.Interfaces[0].MTU
		}
	}
	return current
}

func (a adapterPlan) describe() string { return a.address + ": " + strings.Join(a.Changes, ", and ") }
