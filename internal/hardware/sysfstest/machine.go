// Package sysfstest writes synthetic sysfs trees, and breaks them as hardware
// breaks, for tests and the demo.
package sysfstest

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// Machine is a list of PCI functions.
type Machine []Device

// Device is one PCI function. Only the address and the ids are required.
type Device struct {
	Address                              string
	VendorID, DeviceID, ClassID          string   // four hex digits each
	SubsystemVendorID, SubsystemDeviceID string   // 0000 unless set
	Bridges                              []string // addresses, outermost first
	Driver                               string
	NUMANode                             int // -1 for unknown
	IOMMUGroup                           string
	Physfn                               string
	TotalVFs, NumVFs                     int
	Interfaces                           []Interface
	RDMAPorts                            []RDMAPort
}

// Interface is a network interface, with its link up.
type Interface struct {
	Name, MAC string
	SpeedMbps int
	PortName  string // phys_port_name
	Bond      string
}

// RDMAPort is an active RDMA port.
type RDMAPort struct {
	Device    string
	Port      int
	RateGbps  int
	LinkLayer string
}

// Write creates sys/ in root, which then serves as a --sysroot.
func (m Machine) Write(root string) (*Tree, error) {
	tree := &Tree{Root: root, devices: map[string]Device{}}
	for _, device := range m {
		if err := tree.Add(device); err != nil {
			return nil, err
		}
	}
	return tree, nil
}

// dir is the device's folder, relative to sys.
func (d Device) dir() string {
	top := d.Address
	if len(d.Bridges) > 0 {
		top = d.Bridges[0]
	}
	hostBridge := "pci" + top[:max(0, strings.LastIndex(top, ":"))]
	return path.Join("devices", hostBridge, path.Join(d.Bridges...), d.Address)
}

func (d Device) interfaceDir(name string) string {
	if d.Driver == "virtio-pci" {
		return path.Join("virtio0/net", name)
	}
	return path.Join("net", name)
}

// files returns the healthy device's attributes, relative to its folder.
func (d Device) files() attributes {
	// These are the first eight bytes of PCI configuration space: the vendor, device, command and status registers. The
	// probe only checks whether they read as all ones, so the ids are placeholders. A healthy virtual function's vendor
	// and device registers do read as all ones.
	config := "\x01\x01\x01\x01\x06\x00\x10\x00"
	if d.Physfn != "" {
		config = "\xff\xff\xff\xff\x06\x00\x10\x00"
	}
	upper := strings.ToUpper
	subsystemVendor, subsystemDevice := cmp.Or(d.SubsystemVendorID, "0000"), cmp.Or(d.SubsystemDeviceID, "0000")
	files := attributes{
		"vendor": "0x" + d.VendorID, "device": "0x" + d.DeviceID, "class": "0x" + d.ClassID + "00",
		"subsystem_vendor": "0x" + subsystemVendor, "subsystem_device": "0x" + subsystemDevice,
		"modalias": fmt.Sprintf("pci:v0000%sd0000%ssv0000%ssd0000%sbc%.2ssc%si00", upper(d.VendorID), upper(d.DeviceID),
			upper(subsystemVendor), upper(subsystemDevice), upper(d.ClassID), upper(d.ClassID[min(2, len(d.ClassID)):])),
		"numa_node": fmt.Sprint(d.NUMANode), "config": config,
		"power_state": "D0", "power/runtime_status": "active",
		"max_link_speed": "32.0 GT/s PCIe", "max_link_width": "16",
		"current_link_speed": "32.0 GT/s PCIe", "current_link_width": "16",
	}
	if d.TotalVFs > 0 {
		files["sriov_totalvfs"], files["sriov_numvfs"] = fmt.Sprint(d.TotalVFs), fmt.Sprint(d.NumVFs)
	}
	for _, iface := range d.Interfaces {
		dir := d.interfaceDir(iface.Name)
		files[dir+"/address"], files[dir+"/mtu"], files[dir+"/operstate"] = iface.MAC, "1500", "up"
		files[dir+"/speed"], files[dir+"/phys_port_name"] = fmt.Sprint(cmp.Or(iface.SpeedMbps, -1)), iface.PortName
		if iface.Bond != "" {
			files[dir+"/bonding_slave/state"] = "active"
		}
	}
	for _, port := range d.RDMAPorts {
		dir := port.dir()
		files[dir+"/state"], files[dir+"/link_layer"] = "4: ACTIVE", port.LinkLayer
		files[dir+"/rate"] = fmt.Sprintf("%d Gb/sec (4X)", port.RateGbps)
	}
	return files
}

// links returns the device's symbolic links and their targets, both relative to sys.
func (d Device) links() map[string]string {
	dir := d.dir()
	links := map[string]string{busEntry(d.Address): dir}
	if d.IOMMUGroup != "" {
		links[dir+"/iommu_group"] = "kernel/iommu_groups/" + d.IOMMUGroup
	}
	if d.Physfn != "" {
		links[dir+"/physfn"] = path.Join(dir, "..", d.Physfn)
	}
	for _, iface := range d.Interfaces {
		if iface.Bond != "" {
			links[path.Join(dir, d.interfaceDir(iface.Name), "master")] = "devices/virtual/net/" + iface.Bond
		}
	}
	return links
}

func (p RDMAPort) dir() string {
	return fmt.Sprintf("infiniband/%s/ports/%d", p.Device, p.Port)
}

func busEntry(address string) string {
	return "bus/pci/devices/" + address
}
