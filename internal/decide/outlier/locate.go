package outlier

import (
	"slices"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// locate returns the addresses of the devices that make a node an outlier, or nil if that cannot be told. It compares
// the node with one that has the most usual value.
func (c *comparison) locate(v vote, node Node) (addresses []string) {
	if v.subject == "" {
		return nil
	}
	usual := v.usual[0]
	own, model := c.profiles.valuesByAddress(node.Machine, v.property), c.profiles.valuesByAddress(usual.classes[0].nodes[0].Machine, v.property)
	if v.attribute == count {
		// If each has a device that the other lacks, the two number their buses differently.
		if extra, lacking := unmatched(own, model), unmatched(model, own); extra == nil || lacking == nil {
			return append(extra, lacking...)
		}
		return nil
	}
	for _, found := range own {
		if usual.devices[found.value] == 0 {
			addresses = append(addresses, found.address)
		}
	}
	// The node may have only usual values, but too many of one, as when one more of its ports is down.
	if addresses == nil && slices.EqualFunc(own, model, func(a, b valueAt) bool { return a.address == b.address }) {
		addresses = unmatched(own, model)
	}
	return slices.Compact(addresses)
}

// valueAt is the value of a property on the device at an address, or on one of its ports.
type valueAt struct{ address, value string }

func (p *deviceProfiles) valuesByAddress(m *machine.Machine, of property) (values []valueAt) {
	for _, device := range m.Devices {
		for _, o := range p.observations[p.kindOf(device)] {
			if o.property == of {
				values = append(values, valueAt{device.GetPciAddress(), o.value})
			}
		}
	}
	return values
}

// unmatched returns the addresses of those values that are not among the others.
func unmatched(values, others []valueAt) (addresses []string) {
	for _, found := range values {
		if !slices.Contains(others, found) {
			addresses = append(addresses, found.address)
		}
	}
	return addresses
}
