package machine

import (
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// These are the names that a device may list as unknown.
const (
	FieldDriver      = "driver"
	FieldResponding  = "responding"
	FieldLink        = "link"
	FieldPrimary     = "nic.primary"
	FieldNumVFs      = "nic.numVfs"
	FieldInterfaces  = "nic.interfaces"
	FieldRDMADevices = "nic.rdmaDevices"
	FieldRDMAPorts   = "nic.rdmaPorts"
)

// Responds reports whether a device is alive. A device that the probe could not ask, such as a sleeping one, counts as
// alive.
func Responds(device *pb.Device) bool { return device.Responding == nil || device.GetResponding() }

// IsPhysicalGPU reports whether a device is among an expression's `gpus`.
func IsPhysicalGPU(device *pb.Device) bool { return device.GetGpu() != nil && device.GetPhysfn() == "" }

// Model returns a device's ids as "vendor:device".
func Model(device *pb.Device) string { return device.GetVendorId() + ":" + device.GetDeviceId() }

// IsUnreadable reports whether the probe failed to read a part of a device. A NIC that a pod holds has unknown fields
// too, but nothing has failed there.
func IsUnreadable(device *pb.Device) bool {
	return slices.ContainsFunc(device.GetUnknown(), func(field string) bool { return !LeftWithHandover(device, field) })
}

// LeftWithHandover reports whether an unknown field is one that a pod or a userspace driver has taken out of sight.
func LeftWithHandover(device *pb.Device, field string) bool {
	return device.GetNic().GetHandedOver() && (field == FieldInterfaces || field == FieldRDMADevices || field == FieldRDMAPorts)
}

// IsUserspaceDriver reports whether a driver only hands its device to a program. Those are vfio-pci, its variants such
// as mlx5_vfio_pci, uio_pci_generic and igb_uio.
func IsUserspaceDriver(driver string) bool {
	return strings.Contains(driver, "vfio") || strings.Contains(driver, "uio")
}

// IsPartOfMachine reports whether a device is meant to stay. Virtual functions are not, and neither are the NICs that a
// cloud attaches and detaches.
func IsPartOfMachine(device *pb.Device) bool {
	return device.GetPhysfn() == "" && !isDetachable(device)
}

var (
	// cloudNICs are the models that exist only as a virtual machine's hot-pluggable NICs.
	cloudNICs = []string{
		"1d0f:0051", "1d0f:0ec2", "1d0f:1ec2", "1d0f:ec20", "1d0f:ec21", // AWS ENA
		"1414:00ba",              // Azure MANA
		"1ded:107f",              // Alibaba Cloud eRDMA
		"1af4:1000", "1af4:1041", // virtio
		"15ad:07b0", // VMware vmxnet3
	}
	// virtualFunctions are the models that a hypervisor passes in as accelerated NICs. The guest sees no physfn.
	virtualFunctions = []string{
		"15b3:1004", "15b3:1014", "15b3:1016", "15b3:1018", "15b3:101a", "15b3:101c", "15b3:101e", // ConnectX
		"8086:10ed", "8086:1515", "8086:154c", "8086:1565", "8086:15a8", "8086:1889", "8086:37cd", // Intel
		"14e4:16c1", "14e4:16d3", "14e4:16dc", "14e4:16e1", "14e4:1806", "14e4:1807", // Broadcom
	}
)

// MayBeDetachable reports whether a cloud attaches and detaches some devices of a model.
func MayBeDetachable(model string) bool {
	return slices.Contains(cloudNICs, model) || slices.Contains(virtualFunctions, model)
}

// isDetachable reports whether a device is a NIC that a cloud attaches and detaches while the machine runs.
//
// Clouds also pass in virtual functions as a GPU server's fabric, and those are meant to stay. They are either
// InfiniBand, or are shown behind the PCIe switch that they share with a GPU.
func isDetachable(device *pb.Device) bool {
	const classEthernet, pathWithRootPort = "0200", 2
	if device.GetPciClass() != classEthernet {
		return false
	}
	model := Model(device)
	return slices.Contains(cloudNICs, model) || slices.Contains(virtualFunctions, model) && len(device.GetPciPath()) <= pathWithRootPort
}
