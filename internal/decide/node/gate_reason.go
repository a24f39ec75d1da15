package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// These limit the length of a reason, which is stored on the node.
const (
	maxFailuresNamed = 4
	maxDevicesNamed  = 8
)

// failureReason lists the conditions and checks that failed. If a hardware check is among them, it also lists the
// devices that look faulty.
func (e *Evaluation) failureReason(result checkResult) string {
	reason := joinSome(result.failures, maxFailuresNamed, "; ")
	if !result.hardwareFailed {
		return reason
	}
	if faulty := e.faultyDevices(); len(faulty) > 0 {
		reason += " (" + joinSome(faulty, maxDevicesNamed, ", ") + ")"
	}
	return reason
}

func (e *Evaluation) faultyDevices() []string {
	var faulty []string
	for _, device := range e.Machine.Devices {
		switch {
		case !machine.Responds(device):
			faulty = append(faulty, device.GetPciAddress()+" is not responding")
		case machine.IsPhysicalGPU(device) && device.GetDriver() == "":
			faulty = append(faulty, device.GetPciAddress()+" has no driver")
		}
	}
	for _, device := range e.decision.Missing {
		if device.GetPciAddress() == "" {
			faulty = append(faulty, fmt.Sprintf("a %.9s device has vanished", machine.Model(device)))
		}
	}
	// Inactive ports are listed last, because healthy machines often have spare ports that are down.
	for _, device := range e.Machine.Devices {
		for _, port := range device.GetNic().GetRdmaPorts() {
			if !port.GetActive() && device.GetPhysfn() == "" {
				faulty = append(faulty, fmt.Sprintf("%s (%.32s port %d) is not active", device.GetPciAddress(), port.GetDevice(), port.GetPort()))
			}
		}
	}
	return faulty
}

// joinSome joins the first few items, and says how many more there are.
func joinSome(items []string, most int, separator string) string {
	if len(items) > most {
		items = append(slices.Clone(items[:most]), fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}
