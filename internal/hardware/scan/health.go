package scan

import (
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	maxLanes     = 32
	allOnesWidth = 63 // a link's width is a field of six bits
)

// isAsleep says whether reading config or the link files would wake the device,
// or the bridge above it, or else mistake it for dead.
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

// isResponding asks the device itself. One that is off the bus keeps its cached
// ids, but every live read of it gives all ones.
func isResponding(dir folder, virtual bool) *bool {
	const ones = "\xff\xff"
	// The vendor, device, command and status registers. A healthy virtual function
	// has ones for its vendor, and a hypervisor answers for a dead device's.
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
