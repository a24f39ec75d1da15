package scan

import (
	"errors"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// readDevice describes a function, or returns nil if it went away meanwhile.
// previous is what the last scan found at the same address, if anything.
func readDevice(f function, kind kind, host *network, previous *nodemusterv1.Device) *nodemusterv1.Device {
	device := &nodemusterv1.Device{
		PciAddress: f.address,
		VendorId:   f.vendor,
		DeviceId:   f.device,
		PciClass:   f.class,
		Driver:     f.dir.link("driver"),
		NumaNode:   f.dir.number("numa_node"),
		IommuGroup: parseNumber(f.dir.link("iommu_group")),
		Physfn:     f.dir.link("physfn"),
		PciPath:    f.path(),
	}
	if !isAsleep(f.dir) {
		device.Responding, device.Link = isResponding(f.dir, device.Physfn != ""), readLink(f.dir)
	} else if f.model == modelOf(previous) {
		// A device that goes to sleep has not changed, so it keeps the values from the previous scan.
		device.Responding, device.Link = previous.Responding, previous.Link
	}
	switch kind {
	case gpu:
		device.Kind = &nodemusterv1.Device_Gpu{Gpu: &nodemusterv1.Gpu{}}
	case nvswitch:
		device.Kind = &nodemusterv1.Device_Nvswitch{Nvswitch: &nodemusterv1.Nvswitch{}}
	default:
		device.Kind = &nodemusterv1.Device_Nic{Nic: readNIC(f.dir, host)}
	}
	if !f.dir.has(".") {
		f.dir.recordIncomplete("", errors.New("vanished during the scan"))
		return nil
	}
	return device
}

func modelOf(device *nodemusterv1.Device) model {
	return model{device.GetVendorId(), device.GetDeviceId()}
}
