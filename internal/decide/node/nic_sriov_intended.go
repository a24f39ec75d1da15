package node

import (
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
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

// devicesChangeOnPurpose reports whether a NICPolicy explains why the node has fewer functions than before. That is so
// while it has a policy's slot, and from a reboot until its functions are restored.
func (e *Evaluation) devicesChangeOnPurpose() bool {
	for _, entry := range e.before.Rules {
		if entry.Gate.Rollout.Slot != "" {
			return true
		}
	}
	return e.hardwareKnown() && slices.ContainsFunc(e.before.NICs.Adapters, func(adapter ownership.Adapter) bool {
		rule, nic := e.rules.Get(ownership.RuleID(v1alpha1.KindNICPolicy, adapter.Policy)), e.Machine.Device(adapter.Address).GetNic()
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
