package machine

import (
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Summary counts the physical PCI functions of a shape. Virtual functions are left out, because they are created and
// destroyed in normal use.
type Summary struct {
	// Tracked counts the GPUs and RDMA NICs, which are the devices that a node's baseline covers.
	Tracked  Counts
	Presence Presence
	// Health is a score that falls whenever a device vanishes or stops responding, a driver unbinds or a link goes
	// down. It is only meaningful in comparison with an earlier score of the same node.
	Health int
}

// Responds reports whether a device is alive. A device that the probe could not ask, such as a sleeping one, counts as
// alive.
func Responds(device *pb.Device) bool { return device.Responding == nil || device.GetResponding() }

// IsPhysicalGPU reports whether a device is among an expression's `gpus`.
func IsPhysicalGPU(device *pb.Device) bool { return device.GetGpu() != nil && device.GetPhysfn() == "" }

// Model is a device's key in Counts.
func Model(device *pb.Device) string { return device.GetVendorId() + ":" + device.GetDeviceId() }

func summarize(devices []*pb.Device) Summary {
	summary := Summary{Tracked: Counts{}}
	for _, device := range devices {
		if device.GetPhysfn() != "" {
			continue
		}
		if device.GetGpu() != nil || len(device.GetNic().GetRdmaDevices())+len(device.GetNic().GetRdmaPorts()) > 0 {
			summary.Tracked[Model(device)]++
		}
		summary.Presence.Listed.add(device)
		if Responds(device) {
			summary.Presence.Responding.add(device)
			summary.Health++
		}
		summary.Health += 1 + workingParts(device)
	}
	return summary
}

func workingParts(device *pb.Device) (parts int) {
	if device.GetDriver() != "" {
		parts++
	}
	for _, link := range device.GetNic().GetInterfaces() {
		if link.GetState() == "up" {
			parts++
		}
	}
	for _, port := range device.GetNic().GetRdmaPorts() {
		if port.GetActive() {
			parts++
		}
	}
	return parts
}

// Missing returns the devices by which the responding ones fall short of the baseline. A device that is still listed on
// the bus is returned in full. For one that has vanished, only the vendor and device ids are set.
func (s *Shape) Missing(baseline Counts) []*pb.Device {
	var short []string
	for model, count := range baseline {
		if count > s.Presence.Responding[model] {
			short = append(short, model)
		}
	}
	if len(short) == 0 {
		return nil
	}
	slices.Sort(short)
	unresponsive := map[string][]*pb.Device{}
	for _, device := range s.Devices {
		if !Responds(device) && device.GetPhysfn() == "" {
			unresponsive[Model(device)] = append(unresponsive[Model(device)], device)
		}
	}
	var missing []*pb.Device
	for _, model := range short {
		lost := baseline[model] - s.Presence.Responding[model]
		listed := unresponsive[model][:min(lost, len(unresponsive[model]))]
		vendor, product, _ := strings.Cut(model, ":")
		vanished := &pb.Device{VendorId: vendor, DeviceId: product}
		missing = append(append(missing, listed...), slices.Repeat([]*pb.Device{vanished}, lost-len(listed))...)
	}
	return missing
}
