package baseline

import (
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// A device that is still on the bus is not missing, even if the report does not count it. Either its ids could not be
// read, or this release of the probe does not take it for a GPU, a NIC or a switch.

// setAsideUnlisted takes those devices out of a baseline's. It returns the rest, and the ones that must stay in the
// baseline because they are only unreadable.
func (c *Comparison) setAsideUnlisted(earlier []Device, m *machine.Machine, counted []Device) (rest, kept []Device) {
	models, unreadable := map[string]string{}, map[string]*pb.PciFunction{}
	for _, device := range uncounted(m) {
		models[device.Address] = device.Model
	}
	for _, function := range m.Parts.Functions() {
		if !isIdentified(function) {
			unreadable[function.GetPciAddress()] = function
		}
	}
	for _, device := range earlier {
		switch model, onBus := models[device.Address]; {
		case device.Model == "":
			// If its ids can be read now, it has been there all along, and cannot stand in for a device that has vanished.
			if i := slices.IndexFunc(counted, func(now Device) bool { return now.Address == device.Address }); i >= 0 {
				rest = append(rest, counted[i])
			}
		case unreadable[device.Address] != nil:
			kept = append(kept, device)
			delete(unreadable, device.Address)
		case !onBus || model != device.Model:
			rest = append(rest, device)
		}
	}
	c.unidentified = slices.Clone(kept)
	hasUnplaced := slices.ContainsFunc(earlier, func(device Device) bool { return device.Address == "" })
	for _, function := range m.Parts.Functions() {
		address, kinds := function.GetPciAddress(), possibleKinds(function.GetPciClass())
		if unreadable[address] == nil || len(kinds) == 0 {
			continue
		}
		for _, kind := range kinds {
			c.unidentified = append(c.unidentified, Device{address, Profile{Class: function.GetPciClass(), Kind: kind}})
		}
		if !hasUnplaced { // Otherwise it may be one of those.
			kept = append(kept, Device{Address: address})
		}
	}
	return rest, kept
}

// judgeUnplaced decides what has become of devices that have no address and match none that the report counts. It notes
// those that have vanished, and returns those that may be among the unreadable functions.
func (c *Comparison) judgeUnplaced(unplaced []Device, m *machine.Machine, counted []Device) (kept []Device) {
	if len(unplaced) == 0 {
		return nil
	}
	p := newPairing(unplaced, uncounted(m))
	p.byModel()
	unreadable := len(slices.DeleteFunc(slices.Clone(m.Parts.Functions()), isIdentified))
	for i, device := range unplaced {
		sameModel := func(other Device) bool { return other.Model == device.Model }
		switch {
		case p.partner[i] != unpaired:
		case machine.MayBeDetachable(device.Model) && !slices.ContainsFunc(counted, sameModel):
		case len(kept) < unreadable:
			kept = append(kept, device)
		default:
			c.vanished = append(c.vanished, device)
		}
	}
	return kept
}

// uncounted returns the identified functions that a baseline would not take in.
func uncounted(m *machine.Machine) (others []Device) {
	for _, device := range m.Devices {
		if !machine.IsPartOfMachine(device) {
			others = append(others, Device{device.GetPciAddress(), Profile{Model: machine.Model(device)}})
		}
	}
	for _, function := range m.Parts.Functions() {
		if _, listed := m.Index(function.GetPciAddress()); !listed && isIdentified(function) {
			others = append(others, Device{function.GetPciAddress(), Profile{Model: function.GetVendorId() + ":" + function.GetDeviceId()}})
		}
	}
	return others
}

func isIdentified(function *pb.PciFunction) bool {
	return function.GetVendorId() != "" && function.GetDeviceId() != "" && function.GetPciClass() != ""
}

// possibleKinds returns what a function of a PCI class could turn out to be. The class may be empty.
func possibleKinds(class string) []Kind {
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(class, prefix) })
	}
	switch {
	case class == "":
		return []Kind{GPU, NIC, NVSwitch}
	case is("02", "0c06"):
		return []Kind{NIC}
	case is("03", "0880", "0b40", "12", "ff00"):
		return []Kind{GPU}
	case is("0680"):
		return []Kind{NVSwitch}
	default:
		return nil
	}
}
