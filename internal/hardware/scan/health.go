package scan

import (
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	maxLanes     = 32
	allOnesWidth = 63 // a link's width is a field of six bits
)

// isAsleep reports whether a device is in a low-power state. Reading its config or link files would then wake it or the
// bridge above it, or would make it look dead.
func isAsleep(dir folder) bool {
	status := dir.text("power/runtime_status")
	switch dir.text("power_state") {
	case "D1", "D2", "D3hot":
		return true
	case "D3cold":
		// The kernel also writes this for a device that should be running and cannot be reached.
		return status != "active"
	default:
		return strings.HasPrefix(status, "suspend")
	}
}

// health is what live reads of a device show.
type health struct {
	asleep     bool
	responding *bool   // nil if that cannot be told
	link       linkEnd // empty unless the device answers
}

// linkEnd is a PCIe link as the function at one end shows it. What is unknown is zero.
type linkEnd struct {
	maxSpeed, speed float64 // in GT/s
	maxWidth, width int32
}

// readHealth reads from the device itself to see whether it is alive. A device that has fallen off the bus keeps its
// cached ids in sysfs, but every live read of it returns all ones.
func readHealth(dir folder, virtual bool) health {
	if isAsleep(dir) {
		return health{asleep: true}
	}
	const ones = "\xff\xff"
	// These eight bytes are the vendor, device, command and status registers. The vendor alone is not enough: it is all
	// ones on a healthy virtual function, and a hypervisor may emulate it for a dead device.
	header, err := dir.read("config", 8)
	if isFailure(err) {
		dir.recordIncomplete("config", err)
	}
	width := dir.number("current_link_width")
	if !virtual && strings.HasPrefix(header, ones) || len(header) == 8 && strings.HasSuffix(header, ones) ||
		width != nil && *width == allOnesWidth {
		// Its link files are all ones too, which some kernels show as 64 GT/s.
		return health{responding: new(false)}
	}
	found := health{link: linkEnd{maxSpeed: speedOf(dir, "max_link_speed"), maxWidth: lanes(dir.number("max_link_width")), width: lanes(width)}}
	if !isFailure(err) && (len(header) == 8 || found.link.width > 0) {
		found.responding = new(true)
	}
	return found
}

// report returns the link as an inventory shows it.
func (l linkEnd) report() *nodemusterv1.PcieLink {
	if l.maxSpeed == 0 && l.maxWidth == 0 {
		return nil
	}
	return &nodemusterv1.PcieLink{MaxSpeedGts: ifKnown(l.maxSpeed), MaxWidth: ifKnown(l.maxWidth)}
}

func ifKnown[T int32 | float64](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}

func speedOf(dir folder, name string) float64 {
	if speed := parseRate(dir.text(name)); speed != nil {
		return *speed
	}
	return 0
}

// lanes returns a link's width, or zero if the number is not one.
func lanes(width *int32) int32 {
	if width == nil || *width > maxLanes {
		return 0
	}
	return *width
}
