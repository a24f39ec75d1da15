//go:build lab

package vm

import "fmt"

// Device is one of the guest's GPUs or NICs.
type Device struct {
	// Name is its id in qemu, and for a NIC the name of its interface.
	Name string
	// Address is its PCI address, and Port that of the port into which it is plugged.
	Address, Port string
	// MAC is set for a NIC.
	MAC string
}

// The guest's devices. GPU0 and NIC0 share a switch on NUMA node 0. The others each have a root port on node 1.
// A GPU is a virtio device with the class of a 3D controller. A NIC is an Intel 82576, with up to seven virtual functions.
var (
	GPU0 = Device{"gpu0", "0000:13:00.0", "0000:12:00.0", ""}
	NIC0 = Device{"nic0", "0000:14:00.0", "0000:12:01.0", "02:00:00:00:00:10"}
	GPU1 = Device{"gpu1", "0000:41:00.0", "0000:40:00.0", ""}
	NIC1 = Device{"nic1", "0000:42:00.0", "0000:40:01.0", "02:00:00:00:00:11"}
	NIC2 = Device{"nic2", "0000:43:00.0", "0000:40:02.0", "02:00:00:00:00:12"}

	NICs = []Device{NIC0, NIC1, NIC2}
)

// Path returns the path of a file in the device's sysfs folder.
func (d Device) Path(name string) string { return pciPath(d.Address, name) }

func pciPath(address, name string) string { return "/sys/bus/pci/devices/" + address + "/" + name }

// VF returns one of a NIC's virtual functions, counted from 0.
func (d Device) VF(number int) Device {
	function := 0x80 + 2*number // the 82576's offset and stride
	return Device{Address: fmt.Sprintf("%s%02x.%d", d.Address[:len("0000:00:")], function>>3, function&7)}
}

// hardware returns the qemu arguments that describe the machine. No NIC has a back end, so no packet leaves it.
func hardware() []string {
	args := []string{
		"-machine", "q35", "-accel", "tcg", "-smp", "1", "-m", "768M",
		// The kernel handles hot-plug itself, as on a server, and not through ACPI.
		"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
		"-object", "memory-backend-ram,id=near,size=512M", "-numa", "node,memdev=near,cpus=0",
		"-object", "memory-backend-ram,id=far,size=256M", "-numa", "node,memdev=far",
	}
	devices := []string{
		"intel-iommu,intremap=on",
		"pxb-pcie,id=complex0,bus=pcie.0,bus_nr=0x10,numa_node=0",
		"pxb-pcie,id=complex1,bus=pcie.0,bus_nr=0x40,numa_node=1",
		"pcie-root-port,id=switch-port,bus=complex0,slot=9",
		"x3130-upstream,id=switch,bus=switch-port",
	}
	for i, d := range []Device{GPU0, NIC0, GPU1, NIC1, NIC2} {
		port := "pcie-root-port,bus=complex1"
		if d == GPU0 || d == NIC0 {
			port = "xio3130-downstream,bus=switch"
		}
		model := "igb,romfile=,mac=" + d.MAC
		if d.MAC == "" {
			model = "virtio-blk-pci,class=0x0302,aer=on,drive=" + d.Name + "-disk"
			args = append(args, "-blockdev", "null-co,read-zeroes=on,node-name="+d.Name+"-disk")
		}
		devices = append(devices, fmt.Sprintf("%s,id=%s-port,slot=%d", port, d.Name, i+1), fmt.Sprintf("%s,id=%s,bus=%[2]s-port", model, d.Name))
	}
	for _, device := range devices {
		args = append(args, "-device", device)
	}
	return args
}
