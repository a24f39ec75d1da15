package machine

import (
	"maps"
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Counts says how many devices there are of each model, keyed by "vendor:device".
// One that has been shared must not be changed.
type Counts map[string]int

// Max returns the higher count of each model. It returns c itself when that is the answer.
func (c Counts) Max(other Counts) Counts {
	if len(c) == 0 {
		return other
	}
	highest, copied := c, false
	for model, count := range other {
		if count <= c[model] {
			continue
		}
		if !copied {
			highest, copied = maps.Clone(c), true
		}
		highest[model] = count
	}
	return highest
}

// Presence counts the devices that are listed, and those that respond. It is no
// single sum, in which one device's gain could hide another's loss.
type Presence struct {
	Listed     Counts `json:"listed,omitempty"`
	Responding Counts `json:"responding,omitempty"`
}

// Max returns the higher of each count.
func (p Presence) Max(other Presence) Presence {
	return Presence{p.Listed.Max(other.Listed), p.Responding.Max(other.Responding)}
}

// Covers reports whether no count is lower than it was.
func (p Presence) Covers(earlier Presence) bool {
	highest := p.Max(earlier)
	return maps.Equal(highest.Listed, p.Listed) && maps.Equal(highest.Responding, p.Responding)
}

// Summary sums up a shape's physical functions. Virtual ones come and go by design.
type Summary struct {
	// Tracked counts the GPUs and RDMA functions: what a baseline is made of.
	Tracked  Counts
	Presence Presence
	// Health falls whenever a device vanishes or stops responding, a driver unbinds or a link goes down.
	Health int
}

// Responds takes a device that cannot be asked, such as a sleeping one, to be there.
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

// add makes the map on first use, so that no devices are nil, as they are when read back from a record.
func (c *Counts) add(device *pb.Device) {
	if *c == nil {
		*c = Counts{}
	}
	(*c)[Model(device)]++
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

// Missing returns one device for each that the baseline has and that does not
// respond now. One that is still listed is given whole; one that has vanished
// has only its ids.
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
	silent := map[string][]*pb.Device{}
	for _, device := range s.Devices {
		if !Responds(device) && device.GetPhysfn() == "" {
			silent[Model(device)] = append(silent[Model(device)], device)
		}
	}
	var missing []*pb.Device
	for _, model := range short {
		lost := baseline[model] - s.Presence.Responding[model]
		listed := silent[model][:min(lost, len(silent[model]))]
		vendor, product, _ := strings.Cut(model, ":")
		vanished := &pb.Device{VendorId: vendor, DeviceId: product}
		missing = append(append(missing, listed...), slices.Repeat([]*pb.Device{vanished}, lost-len(listed))...)
	}
	return missing
}
