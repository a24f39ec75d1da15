package nfd

import (
	"slices"
	"strings"
)

// instances is a feature that is a list of devices. A term matches if one device meets all of its expressions.
type instances struct {
	name string
	loop *loop
	// attributes returns the attributes of the device that some CEL gives. One that is nil is NFD's alone.
	attributes func(device string) map[string]element
	// leftOut names the instances that NFD lists and the probe does not.
	leftOut string
}

var (
	pciDevices = &instances{name: "pci.device", loop: &loop{list: "pci", variable: "d", ordered: true}, attributes: func(d string) map[string]element {
		return map[string]element{
			"class": hexID(d + ".pciClass"), "vendor": hexID(d + ".vendorId"), "device": hexID(d + ".deviceId"),
			"subsystem_vendor": hexID(d + ".subsystemVendorId"), "subsystem_device": hexID(d + ".subsystemDeviceId"),
			"sriov_totalvfs":   optional(d+".totalVfs", integer),
			"iommu_group/type": nil, "iommu/intel-iommu/version": nil,
		}
	}}
	usbDevices = &instances{name: "usb.device", loop: &loop{list: "host.usb", variable: "d"}, attributes: func(d string) map[string]element {
		return map[string]element{
			"class": hexID(d + ".usbClass"), "vendor": hexID(d + ".vendorId"), "device": hexID(d + ".deviceId"), "serial": optional(d+".serial", anyText),
		}
	}}
	nvDevices = &instances{name: "memory.nv", loop: &loop{list: "host.memory.nv", variable: "d", ordered: true}, attributes: func(d string) map[string]element {
		return map[string]element{"name": fixed(word(d+".name", 20)), "devtype": optional(d+".devtype", shortWord), "mode": optional(d+".mode", shortWord)}
	}}
	disks = &instances{
		name: "storage.block", loop: &loop{list: "host.disks", variable: "d"}, leftOut: "loop, device-mapper and iSCSI devices",
		attributes: func(d string) map[string]element {
			zeroOrOne := func(code string) value { return integer("(" + code + " ? 1 : 0)") }
			return map[string]element{
				"name": fixed(anyText(d + ".name")), "rotational": optional(d+".rotational", zeroOrOne), "dax": optional(d+".dax", zeroOrOne),
				"nr_zones": optional(d+".zones", integer), "zoned": optional(d+".zoned", shortWord),
			}
		},
	}
	// networkDevices has no single list: each of its instances is an interface, i, of a NIC, d.
	networkDevices = &instances{name: "network.device", leftOut: "representors and interfaces off the PCI bus", attributes: func(d string) map[string]element {
		return map[string]element{
			"name": fixed(anyText("i.name")), "operstate": fixed(shortWord("i.state")), "mtu": optional("i.mtu", integer),
			"speed":          {{or(has("i.speedMbps"), gap("the probe reports no speed for a link that is down")), integer("i.speedMbps")}},
			"sriov_totalvfs": optional(d+".nic.totalVfs", integer), "sriov_numvfs": optional(d+".nic.numVfs", integer),
		}
	}}
)

func hexID(code string) element { return fixed(word(code, 4)) }

func optional(code string, as func(string) value) element { return element{{has(code), as(code)}} }

// fields returns the attributes of one device.
func (s *instances) fields(device string) map[string]element {
	fields := s.attributes(device)
	for name, e := range fields {
		if e == nil {
			fields[name] = unreported(notReported(name + " of " + s.name))
		} else {
			e[0].value.sources = []string{name}
		}
	}
	return fields
}

func (s *instances) gap() *condition { return notReported(s.leftOut + ", which " + s.name + " has") }

// exists is the condition that some instance meets a filter, which tests the named attributes.
func (s *instances) exists(filter *condition, tested map[string]expression) *condition {
	// What the probe leaves out makes no difference to a term that asks only for SR-IOV.
	onlySRIOV := len(tested) > 0
	for name, e := range tested {
		onlySRIOV = onlySRIOV && strings.HasPrefix(name, "sriov_") && e.Op != doesNotExist
	}
	rotational := tested["rotational"]
	switch {
	case s.leftOut == "" || filter == never:
		return s.loop.exists(filter)
	case s.loop == nil && onlySRIOV:
		return exists("nics", "d", and(filter, test("size(d.nic.interfaces) > 0")))
	case s.loop == nil:
		return or(exists("nics", "d", exists("d.nic.interfaces", "i", filter)), s.gap())
	case len(tested) == 1 && rotational.Op == "In" && slices.Equal(rotational.Values, []string{"0"}):
		return test("host.nonRotationalDisk")
	default:
		return or(s.loop.exists(filter), s.gap())
	}
}
