package scan

import (
	"strings"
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
	virtual    bool    // it answers as only a virtual function does
	responding *bool   // nil if that cannot be told
	link       linkEnd // empty unless the device answers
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
	answersAsVirtual := len(header) == 8 && strings.HasPrefix(header, ones+ones)
	noVendor := !virtual && !answersAsVirtual && strings.HasPrefix(header, ones)
	if noStatus := len(header) == 8 && strings.HasSuffix(header, ones); noVendor || noStatus || isAllOnes(width) {
		return health{responding: new(false)}
	}
	found := health{virtual: answersAsVirtual, link: readLinkEnd(dir, width)}
	if !isFailure(err) && (len(header) == 8 || found.link.width > 0) {
		found.responding = new(true)
	}
	return found
}
