package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// These bound a reason, which is stored on the node.
const (
	maxFailuresNamed = 4
	maxDevicesNamed  = 8
)

// failureReason names what failed and, where that was a check on hardware, the devices that look wrong.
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
	// Ports come last, since healthy machines have spare ones down.
	for _, device := range e.Machine.Devices {
		for _, port := range device.GetNic().GetRdmaPorts() {
			if !port.GetActive() && device.GetPhysfn() == "" {
				faulty = append(faulty, fmt.Sprintf("%s (%.32s port %d) is not active", device.GetPciAddress(), port.GetDevice(), port.GetPort()))
			}
		}
	}
	return faulty
}

func joinSome(items []string, most int, separator string) string {
	if len(items) > most {
		items = append(slices.Clone(items[:most]), fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}
