package node

import (
	"slices"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// recordHardware stores what is known of the machine, as far as the enforcing rules have a use for it.
//
// Gates, and rules that read losses, need all of it. Other rules that read hardware keep it for a gate that may come
// later, but write it only when a GPU or an RDMA adapter is new. So the drivers and links that come up one by one after a
// boot cause no write, and neither does an ordinary server.
func (e *Evaluation) recordHardware(proposals []*Proposal) {
	var read, needed, needsID bool
	for _, p := range proposals {
		if p.Rule.DryRun || !p.Selected {
			continue
		}
		read = read || p.Rule.readsDevices
		needed = needed || p.Rule.readsLosses || p.Rule.IsGate() && (p.Rule.readsDevices || p.entry.Gate.LastMatch != nil)
		needsID = needsID || p.entry.Gate.PassedChecks != "" || p.entry.Gate.OfMachine() != ownership.Gate{}
	}
	record, next := &e.decision.record, e.hardware.Remembered
	if !needed && !record.Baseline.Equal(next.Baseline) && slices.Equal(gpusAndRDMA(record.Baseline), gpusAndRDMA(next.Baseline)) {
		next.Baseline = record.Baseline
	}
	if record.Faults.StandsFor(next.Faults) {
		next.Faults = record.Faults
	}
	if e.hardware.Machine != nil && (needed || read && !next.Baseline.IsZero()) {
		record.Hardware = next
	} else if needsID || !record.NICs.IsZero() {
		record.Machine = next.Machine
	}
}

func gpusAndRDMA(b baseline.Baseline) (devices []string) {
	for _, device := range b.Devices() {
		if device.Kind == baseline.GPU || len(device.Ports) > 0 || device.Address == "" {
			devices = append(devices, device.Address, device.Model)
		}
	}
	return devices
}
