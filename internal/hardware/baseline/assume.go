package baseline

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Guess is what to put in the place of something that the host cannot see.
type Guess uint8

// The guesses.
const (
	// AsSeen leaves it out, as the report does.
	AsSeen Guess = iota
	// AtWorst has it there but broken: its links are down, it has no driver, it does not respond.
	AtWorst
	// AtBest has it as good as it has ever been.
	AtBest
)

// Assumption has a Guess for each reason why something cannot be seen. Lost devices are put back only AtBest.
type Assumption struct{ Unreadable, HandedOver, Lost Guess }

// View is a machine's devices under an Assumption.
type View struct {
	// Devices has the reported devices in their order, and then any that were made up.
	Devices []*pb.Device
	// Hidden has the fields, by their JSON names, of which not even a guess can be made.
	Hidden map[proto.Message][]string
	// Restored has the devices, ports and interfaces that were put back for Assumption.Lost.
	Restored map[proto.Message]bool
}

// maxGuessedVFs limits how many virtual functions are made up for one device whose count is not known.
const maxGuessedVFs = 256

// Assume returns a view of the devices of the report that was compared. It does not modify them.
func (c *Comparison) Assume(devices []*pb.Device, assumption Assumption) *View {
	v := &View{Devices: slices.Clone(devices), Hidden: map[proto.Message][]string{}, Restored: map[proto.Message]bool{}}
	for i, device := range devices {
		address := device.GetPciAddress()
		if len(device.GetUnknown()) == 0 && !c.worse[Part{Address: address}] {
			continue
		}
		v.Devices[i] = proto.CloneOf(device)
		for _, field := range device.GetUnknown() {
			guess := assumption.Unreadable
			if machine.LeftWithHandover(device, field) {
				guess = assumption.HandedOver
				// Binding a NIC to a userspace driver is deliberate, so that NIC is not held against the node.
				if !slices.Contains(c.HandedOver, address) || guess == AtWorst && machine.IsUserspaceDriver(device.GetDriver()) {
					continue
				}
			}
			v.guessField(v.Devices[i], field, c.template(device), guess)
		}
		v.restoreLinks(v.Devices[i], c.best[address], assumption.Lost)
	}
	for _, unknown := range c.unidentified {
		v.guessDevice(unknown, assumption.Unreadable)
	}
	if assumption.Lost == AtBest {
		for _, lost := range c.vanished {
			device := lost.device()
			device.Driver, device.Responding = lost.Driver, new(true)
			v.restoreLinks(device, lost.Profile, AtBest)
			v.Devices, v.Restored[device] = append(v.Devices, device), true
		}
	}
	return v
}

// template returns a device's profile. If it has never been seen with a driver or links, it borrows the best that any
// other of its model has had.
func (c *Comparison) template(device *pb.Device) Profile {
	own := c.best[device.GetPciAddress()]
	var others Profile
	for _, other := range c.Raised.Devices() {
		if other.Model != machine.Model(device) || machine.IsUserspaceDriver(device.GetDriver()) {
			continue
		}
		others.Driver = cmp.Or(others.Driver, other.Driver)
		others.Interfaces, others.Ports = bestLinks(others.Interfaces, other.Interfaces), bestLinks(others.Ports, other.Ports)
	}
	own.Driver = cmp.Or(own.Driver, others.Driver)
	own.Interfaces, own.Ports = ownOrBorrowed(own.Interfaces, others.Interfaces), ownOrBorrowed(own.Ports, others.Ports)
	return own
}

// ownOrBorrowed returns a device's own links, or else the borrowed ones, which it may change. If none of those has ever
// been up, they come from an uncabled spare, and say only how many links there are.
func ownOrBorrowed(own, borrowed []Link) []Link {
	if len(own) > 0 {
		return own
	}
	if !slices.ContainsFunc(borrowed, func(link Link) bool { return link.Up }) {
		for i := range borrowed {
			borrowed[i].Up = true
		}
	}
	return borrowed
}

// guessField fills in one unknown field of a device, or hides it.
func (v *View) guessField(device *pb.Device, field string, best Profile, guess Guess) {
	nic := device.GetNic()
	switch {
	case guess == AsSeen:
	case field == machine.FieldResponding:
		device.Responding = new(guess == AtBest)
	case field == machine.FieldDriver && best.Driver != "":
		if device.Driver = ""; guess == AtBest {
			device.Driver = best.Driver
		}
	case field == machine.FieldDriver, field == machine.FieldLink:
		v.hide(device, field)
	case nic == nil:
	case field == machine.FieldInterfaces:
		nic.Interfaces = v.interfaces(linksOr(best.Interfaces, device, "", true, guess), guess)
	case field == machine.FieldRDMAPorts:
		layer := "Ethernet"
		if device.GetPciClass() == classInfiniBand {
			layer = "InfiniBand"
		}
		nic.RdmaPorts = v.ports(linksOr(best.Ports, device, layer, len(nic.GetRdmaDevices()) > 0, guess), guess)
	default:
		v.hide(nic, strings.TrimPrefix(field, "nic."))
		if field == machine.FieldNumVFs && guess == AtBest {
			v.guessVirtualFunctions(device)
		}
	}
}

// linksOr returns the remembered links. With none to go by, a NIC has two that are up at best, and at worst one, or none
// if it is not sure to have any.
func linksOr(remembered []Link, device *pb.Device, layer string, hasOne bool, guess Guess) []Link {
	link := Link{Up: true, Layer: layer}
	switch {
	case len(remembered) > 0 || machine.IsUserspaceDriver(device.GetDriver()):
		return remembered
	case guess == AtBest:
		return []Link{link, link}
	case hasOne:
		return []Link{link}
	default:
		return nil
	}
}

// guessVirtualFunctions adds as many virtual functions as a device could still be getting.
func (v *View) guessVirtualFunctions(physical *pb.Device) {
	room := min(int(physical.GetNic().GetTotalVfs()), maxGuessedVFs)
	for _, device := range v.Devices {
		if device.GetPhysfn() == physical.GetPciAddress() {
			room--
		}
	}
	for range max(room, 1) {
		device := Device{Profile: Profile{Model: physical.GetVendorId() + ":", Class: physical.GetPciClass(), Kind: NIC}}.device()
		device.Physfn = physical.GetPciAddress()
		v.hideAllBut(device, "vendorId", "pciClass", "physfn", "gpu", "nic", "nvswitch", "faults")
		v.hideAllBut(device.GetNic(), "totalVfs", "numVfs")
		v.Devices = append(v.Devices, device)
	}
}

// guessDevice adds a function whose ids could not be read. One that the baseline does not know may be no device at all.
func (v *View) guessDevice(unknown Device, guess Guess) {
	if guess == AsSeen || guess == AtWorst && unknown.Model == "" {
		return
	}
	device, known := unknown.device(), []string{"pciAddress", "gpu", "nic", "nvswitch", "faults"}
	if unknown.Class != "" {
		known = append(known, "pciClass")
	}
	if unknown.Model != "" {
		known = append(known, "vendorId", "deviceId", "physfn", "driver", "responding")
	}
	v.hideAllBut(device, known...)
	if nic := device.GetNic(); nic != nil {
		v.hideAllBut(nic, "interfaces", "rdmaPorts")
	}
	for _, field := range []string{machine.FieldDriver, machine.FieldResponding, machine.FieldInterfaces, machine.FieldRDMAPorts} {
		v.guessField(device, field, unknown.Profile, guess)
	}
	v.Devices = append(v.Devices, device)
}
