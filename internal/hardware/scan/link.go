package scan

import (
	"slices"
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	maxLanes     = 32
	allOnesWidth = 63 // a link's width is a field of six bits
)

// linkEnd is a PCIe link as the function at one end shows it. What is unknown is zero.
type linkEnd struct {
	maxSpeed, speed float64 // in GT/s
	maxWidth, width int32
}

// readLinkEnd reads a link, given its present width, which is nil if only the limits are wanted. The link is unknown if
// its registers read as all ones, which some kernels show as 64 GT/s.
func readLinkEnd(dir folder, width *int32) linkEnd {
	end := linkEnd{maxSpeed: speedOf(dir, "max_link_speed"), width: lanes(width)}
	if end.width > 0 {
		end.speed = speedOf(dir, "current_link_speed")
	}
	// This is read last, so that it also shows a device that died while the speeds were being read.
	maxWidth := dir.number("max_link_width")
	if isAllOnes(width) || isAllOnes(maxWidth) {
		return linkEnd{}
	}
	end.maxWidth = lanes(maxWidth)
	return end
}

func isAllOnes(width *int32) bool { return width != nil && *width == allOnesWidth }

// report returns the link of a function as an inventory shows it.
func (l linkEnd) report(f function) *nodemusterv1.PcieLink {
	if narrowsWhenIdle(f) {
		l.width = 0
	}
	if l.maxSpeed == 0 && l.maxWidth == 0 && l.width == 0 {
		return nil
	}
	link := &nodemusterv1.PcieLink{MaxSpeedGts: ifKnown(l.maxSpeed), MaxWidth: ifKnown(l.maxWidth), Width: ifKnown(l.width)}
	if strings.HasPrefix(f.class, classNetwork) && l.speed < l.maxSpeed {
		link.ReducedSpeedGts = ifKnown(l.speed)
	}
	return link
}

// instinctFamilies are the first digits of the MI100 and the MI200 series. Later ones are not display controllers.
var instinctFamilies = []string{"738", "739", "740", "741"}

// narrowsWhenIdle reports whether a function is a GPU that gives up lanes to save power. Each of amdgpu's power levels
// for a Radeon has a width as well as a speed.
func narrowsWhenIdle(f function) bool {
	return f.vendor == vendorATI && strings.HasPrefix(f.class, classDisplay) && !slices.Contains(instinctFamilies, f.device[:3])
}

var (
	// Red Hat (QEMU), VMware, Amazon, Google and Microsoft make no bridges but virtual ones.
	hypervisorVendors = []string{"1b36", "15ad", vendorAmazon, vendorGoogle, vendorMicrosoft}
	// QEMU also imitates an Intel root port and a Texas Instruments switch.
	emulatedPorts = []model{{vendorIntel, "3420"}, {"104c", "8232"}, {"104c", "8233"}}
)

// isEmulated reports whether a port is a hypervisor's, whose limits say nothing of the real slot.
func isEmulated(port model) bool {
	return slices.Contains(hypervisorVendors, port.vendor) || slices.Contains(emulatedPorts, port)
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

func ifKnown[T int32 | float64](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}
