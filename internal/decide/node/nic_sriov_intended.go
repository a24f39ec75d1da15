package node

import (
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// These functions keep label rules and pools from taking a NICPolicy's own changes for accidents.

// publishingWait is the longest that pools wait for a change to an adapter. It is short so that a write which hangs on
// one adapter does not keep the functions of the others from being published.
const publishingWait = 10 * time.Second

// adaptersAreChanging reports whether the provisioner has just begun a change, so that the probe may be showing
// functions that are about to go, or to get another driver.
func (e *Evaluation) adaptersAreChanging() bool {
	since := e.Adapters.ChangingSince
	return !since.IsZero() && !e.SkipWaits && !e.hasPassed(since.Add(publishingWait))
}

// isBeingSetUp reports whether a virtual function must not be published yet, because our change to its adapter is not
// over, or the probe saw it before it got its final driver.
func (e *Evaluation) isBeingSetUp(device *pb.Device) bool {
	if _, ours := e.before.NICs.Adapter(device.GetPhysfn()); !ours {
		return false
	}
	reported := e.reportedAdapter(device.GetPhysfn())
	return reported != nil && (reported.GetUnfinished() != nil || !hasFunctionWith(reported, device.GetDriver()))
}

// devicesChangeOnPurpose reports whether a NICPolicy is the only reason why the node has fewer devices than before. A
// policy is a reason while the node has its slot, and from a reboot until it has restored its functions.
func (e *Evaluation) devicesChangeOnPurpose() bool {
	isClaimed := func(address string) bool { return e.claims[address] != "" }
	if !e.hardwareKnown() || len(e.hardware.Missing()) > 0 || e.hardware.Compared.HasLossBesides(isClaimed) {
		return false
	}
	for _, entry := range e.before.Rules {
		if entry.Gate.Rollout.Slot != "" {
			return true
		}
	}
	return slices.ContainsFunc(e.before.NICs.Adapters, func(adapter ownership.Adapter) bool {
		rule, nic := e.rules.Get(e.claims[adapter.Address]), e.Machine.Device(adapter.Address).GetNic()
		return rule != nil && !rule.DryRun && adapter.NumVFs > 0 && nic != nil && nic.NumVfs != nil && nic.GetNumVfs() == 0
	})
}

// isBoundOnPurpose reports whether a virtual function has its driver because a NICPolicy asks for that one. Such a
// function has not been handed over to anyone, even if the driver is vfio-pci.
func (e *Evaluation) isBoundOnPurpose(device *pb.Device) bool {
	if device.GetPhysfn() == "" || !machine.IsUserspaceDriver(device.GetDriver()) {
		return false
	}
	if adapter, ours := e.before.NICs.Adapter(device.GetPhysfn()); ours && adapter.Driver == device.GetDriver() {
		return true
	}
	// The record has the new driver only once the change is over.
	for id, entry := range e.before.Rules {
		if rule := e.rules.Get(id); rule != nil && entry.Gate.Rollout.Slot != "" {
			if policy, isSRIOV := rule.logic.(*sriovPolicy); isSRIOV && policy.want.Driver == device.GetDriver() {
				return true
			}
		}
	}
	return false
}
