package sysfstest

import (
	"errors"
	"fmt"
	"slices"
)

// WithBridges returns the machine with a function for each of its bridges, as a real bus has.
func (m Machine) WithBridges() Machine {
	all := slices.Clone(m)
	for _, device := range m {
		for i, address := range device.Bridges {
			if !slices.ContainsFunc(all, func(d Device) bool { return d.Address == address }) {
				all = append(all, Device{
					Address: address, VendorID: "1000", DeviceID: "c030", ClassID: "0604", Driver: "pcieport",
					Bridges: device.Bridges[:i], NUMANode: device.NUMANode,
				})
			}
		}
	}
	return all
}

// TrainLink sets the present speed, in GT/s, and width of a function's PCIe link.
func (t *Tree) TrainLink(address string, speed float64, width int) error {
	return t.write(address, attributes{"current_link_speed": fmt.Sprintf("%.1f GT/s PCIe", speed), "current_link_width": fmt.Sprint(width)})
}

// LimitLink sets the most that a function's end of its link allows, and trains the link to that.
func (t *Tree) LimitLink(address string, speed float64, width int) error {
	return errors.Join(
		t.write(address, attributes{"max_link_speed": fmt.Sprintf("%.1f GT/s PCIe", speed), "max_link_width": fmt.Sprint(width)}),
		t.TrainLink(address, speed, width))
}

// SetPCIeErrors sets a function's counts of uncorrectable PCIe errors.
func (t *Tree) SetPCIeErrors(address string, fatal, nonFatal int) error {
	return t.write(address, attributes{
		"aer_dev_fatal":    fmt.Sprintf("Undefined 0\nMalfTLP %[1]d\nTOTAL_ERR_FATAL %[1]d", fatal),
		"aer_dev_nonfatal": fmt.Sprintf("Undefined 0\nCmpltTO %[1]d\nTOTAL_ERR_NONFATAL %[1]d", nonFatal),
	})
}
