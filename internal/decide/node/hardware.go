package node

import (
	"cmp"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Hardware is a node's last report, taken together with what is remembered of its machine.
type Hardware struct {
	// Unknown says why the node's devices are not known. It is empty when they are.
	Unknown string
	// Machine has the faults that apply now, and marks a device that died before it went to sleep. It is nil if there is
	// no current report.
	Machine *machine.Machine
	// Compared is nil if the devices are not known.
	Compared *baseline.Comparison
	// Remembered is what was remembered, with the report taken in.
	Remembered ownership.Hardware
	// ENIs are those that NICPolicies have attached.
	ENIs []ownership.ENI
}

// Missing returns the devices that have vanished or do not respond. It returns none while the devices are not known.
func (h Hardware) Missing() []*pb.Device {
	if h.Compared == nil {
		return nil
	}
	return h.Compared.Missing
}

// Unreadable returns the addresses of the devices that the probe could not read.
func (h Hardware) Unreadable() []string {
	if h.Compared == nil {
		return nil
	}
	return h.Compared.Unreadable
}

// Faults returns what is wrong now. It returns nothing while there is no current report.
func (h Hardware) Faults() []*pb.Fault {
	if h.Machine == nil {
		return nil
	}
	return h.Machine.Faults
}

// hasLoss reports whether any device is known to be worse than it has been.
func (h Hardware) hasLoss() bool {
	return h.Compared != nil && h.Compared.HasLoss() || slices.ContainsFunc(h.Faults(), fault.IsSerious)
}

// Hardware returns the node's hardware as a decision sees it.
func (f *Facts) Hardware(now time.Time) Hardware { return f.hardwareGiven(f.ValidRecord(), now) }

func (f *Facts) hardwareGiven(record ownership.Record, now time.Time) Hardware {
	return f.withENIs(f.takeReportIn(record.Merge(f.Observed), now), record.NICs.ENIs)
}

// Observe returns Observed with the last report taken in. The planner calls it for every report, so that a device or a
// fault counts even if it has gone again before the record is written, or no rule that writes one exists yet.
func (f *Facts) Observe(now time.Time) ownership.Hardware {
	return f.takeReportIn(f.Observed, now).Remembered
}

func (f *Facts) takeReportIn(remembered ownership.Hardware, now time.Time) Hardware {
	remembered.Machine = remembered.Machine.Updated(f.Node.MachineID())
	h := Hardware{Unknown: f.WhyUnknown(now), Remembered: remembered}
	if f.whyNoReport(now) != "" {
		return h
	}
	faults, current := remembered.Faults.Update(fault.Report{
		Boot: cmp.Or(f.Machine.BootID, f.Node.GetSystem().GetBootId()), Faults: f.Machine.Faults, KernelLog: f.Machine.KernelLog,
		Device: f.Machine.Device, Complete: f.Machine.Complete,
	}, now)
	h.Machine = f.Machine.WithFaults(current)
	if h.Unknown == "" {
		if !f.BeforeAcceptance.IsZero() {
			remembered.Baseline = f.BeforeAcceptance.Compare(h.Machine).Unseen().Merge(remembered.Baseline)
		}
		h.Compared = remembered.Baseline.Compare(h.Machine)
	}
	if f.reportMayBeStale() {
		return h
	}
	if h.Remembered.Faults = faults; h.Compared != nil {
		h.Remembered.Baseline = h.Compared.Raised
	}
	return h
}

func (f *Facts) reportMayBeStale() bool {
	return f.ReportedAt.Before(f.StaleUntil)
}

// MachineID returns the ids of the machine behind the node.
func (n *Node) MachineID() ownership.MachineID {
	return ownership.MachineID{SystemUUID: n.GetSystem().GetSystemUuid(), ProviderID: n.GetProviderId(), MachineID: n.GetSystem().GetMachineId()}
}

// IsAnotherMachine reports whether the machine behind the node is surely not the given one.
func (f *Facts) IsAnotherMachine(earlier ownership.MachineID) bool {
	return earlier.HasOtherDevices(f.Node.MachineID(), f.Node.GetName(), f.SharesMachineID)
}
