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

// isResponding reads from the device itself to see whether it is alive, and returns nil if it cannot tell. A device
// that has fallen off the bus keeps its cached ids in sysfs, but every live read of it returns all ones.
func isResponding(dir folder, virtual bool) *bool {
	const ones = "\xff\xff"
	// These eight bytes are the vendor, device, command and status registers. The vendor alone is not enough: it is all
	// ones on a healthy virtual function, and a hypervisor may emulate it for a dead device.
	header := dir.bytes("config", 8)
	width := dir.number("current_link_width")
	switch {
	case !virtual && strings.HasPrefix(header, ones), len(header) == 8 && strings.HasSuffix(header, ones),
		width != nil && *width == allOnesWidth:
		return new(false)
	case len(header) == 8, isWidth(width):
		return new(true)
	default:
		return nil
	}
}

func readLink(dir folder) *nodemusterv1.PcieLink {
	link := &nodemusterv1.PcieLink{MaxSpeedGts: parseRate(dir.text("max_link_speed"))}
	if width := dir.number("max_link_width"); isWidth(width) {
		link.MaxWidth = width
	}
	if link.MaxSpeedGts == nil && link.MaxWidth == nil {
		return nil
	}
	return link
}

func isWidth(lanes *int32) bool {
	return lanes != nil && *lanes >= 1 && *lanes <= maxLanes
}
