package outlier

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// attribute is something that can be read from a device or a host. Differences are listed in this order.
type attribute int

const (
	count attribute = iota
	responding
	driver
	pcieWidth
	pcieSpeed
	portState
	portRate
	linkLayer
	linkState
	linkSpeed
	mtu
	sockets
	numaNodes
	multithreading

	// The attributes from here on are those that a fleet changes a few nodes at a time.
	kernel
	osImage
	driverVersion
	firmware
	bios
	cpuModel

	attributes
)

var attributeNames = [attributes]string{
	count: "count", responding: "responding", driver: "driver", pcieWidth: "PCIe width", pcieSpeed: "PCIe speed",
	portState: "RDMA port", portRate: "RDMA rate", linkLayer: "link layer", linkState: "link", linkSpeed: "link speed", mtu: "MTU",
	sockets: "CPU sockets", numaNodes: "NUMA nodes", multithreading: "multithreading",
	kernel: "kernel", osImage: "OS", driverVersion: "version", firmware: "firmware", bios: "BIOS", cpuModel: "CPU",
}

// property is an attribute of the host, or of all of a node's devices of one model.
type property struct {
	attribute attribute
	// subject is the model or, for driverVersion, the driver. It is empty for the host.
	subject string
}

func (p property) compare(other property) int {
	return cmp.Or(cmp.Compare(p.attribute, other.attribute), cmp.Compare(p.subject, other.subject))
}

// reading is what one node has for a property.
type reading struct {
	// text is the same for nodes that are alike. If all devices agree it is only their value, so that a node that lacks a
	// device differs in the count and in nothing else.
	text string
	// devices says how many devices or ports have each value. It is nil for a count, and for the host.
	devices map[string]int
}

func readingOf(devices map[string]int) reading {
	values := slices.SortedFunc(maps.Keys(devices), func(a, b string) int { return cmp.Or(devices[b]-devices[a], cmp.Compare(a, b)) })
	if len(values) > 1 {
		for i, value := range values {
			values[i] = fmt.Sprint(value, " on ", devices[value])
		}
	}
	return reading{strings.Join(values, ", "), devices}
}

// isPartOf reports whether a reading is another one with some devices left out. Those are absent, down or in a pod,
// which is either another property's difference or none at all.
func (r reading) isPartOf(whole reading) bool {
	for value, number := range r.devices {
		if number > whole.devices[value] {
			return false
		}
	}
	return r.devices != nil
}

// profile is every reading of one node.
type profile struct {
	devices *deviceProfile
	host    hostValues
}

// properties returns those that the node has a value for. It leaves out the counts of models that the node lacks.
func (p profile) properties() []property {
	all := slices.Collect(maps.Keys(p.devices.readings))
	for a, value := range p.host {
		if value != "" {
			all = append(all, property{attribute: attribute(a)})
		}
	}
	return all
}

// read returns false if the node's value is not known, or the property does not apply to the node.
func (p profile) read(of property) (_ reading, known bool) {
	if of.subject == "" {
		return reading{text: p.host[of.attribute]}, p.host[of.attribute] != ""
	}
	found, known := p.devices.readings[of]
	if of.attribute == count {
		return reading{text: cmp.Or(found.text, "0")}, p.devices.countable
	}
	return found, known
}
