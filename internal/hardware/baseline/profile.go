package baseline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Profile is what is remembered of a device. It has no names or addresses, so most of a machine's devices share one.
//
// The JSON names are stored on Nodes, so they must not change.
type Profile struct {
	Model string `json:"model"`
	Class string `json:"class,omitempty"`
	Kind  Kind   `json:"kind,omitempty"`
	// Driver is the last kernel driver that the device had, or a userspace driver if it has had no other.
	Driver     string `json:"driver,omitempty"`
	Interfaces []Link `json:"interfaces,omitempty"`
	Ports      []Link `json:"ports,omitempty"`
	// Unresponsive is set by Present, for a device that has not been seen to respond.
	Unresponsive bool `json:"unresponsive,omitempty"`
}

// Kind is the sort of a device, by the name of its field in pb.Device.
type Kind string

// The kinds.
const (
	GPU      Kind = "gpu"
	NIC      Kind = "nic"
	NVSwitch Kind = "nvswitch"
)

// Link is an interface or an RDMA port.
type Link struct {
	Up bool `json:"up,omitempty"`
	// Rate is the highest at which it has been up, in Mb/s. It is zero if that is not known.
	Rate int64 `json:"mbps,omitempty"`
	// Layer is a port's link layer.
	Layer string `json:"layer,omitempty"`
}

const (
	// These keep a profile small, whatever a report says.
	maxLinks = 16
	maxName  = 32
	maxRate  = 1e9

	classInfiniBand = "0207"
	mbpsPerGbps     = 1000
)

func profileOf(device *pb.Device) Profile {
	profile := Profile{Model: machine.Model(device), Class: device.GetPciClass(), Driver: shorten(device.GetDriver())}
	switch device.GetKind().(type) {
	case *pb.Device_Gpu:
		profile.Kind = GPU
	case *pb.Device_Nic:
		profile.Kind = NIC
	case *pb.Device_Nvswitch:
		profile.Kind = NVSwitch
	}
	ports, interfaces := device.GetNic().GetRdmaPorts(), device.GetNic().GetInterfaces()
	if profile.Class == classInfiniBand {
		// Any more interfaces than ports are IPoIB children, which come and go with pods.
		interfaces = interfaces[:min(len(interfaces), max(1, len(ports)))]
	}
	// A list that was only partly read would make a link whose state is not known look as if it had never been up.
	if slices.Contains(device.GetUnknown(), machine.FieldRDMAPorts) {
		ports = nil
	}
	if slices.Contains(device.GetUnknown(), machine.FieldInterfaces) {
		interfaces = nil
	}
	for _, port := range ports[:min(len(ports), maxLinks)] {
		profile.Ports = append(profile.Ports, newLink(port.GetActive(), port.GetRateGbps()*mbpsPerGbps, port.GetLinkLayer()))
	}
	for _, iface := range interfaces[:min(len(interfaces), maxLinks)] {
		profile.Interfaces = append(profile.Interfaces, newLink(iface.GetState() == "up", float64(iface.GetSpeedMbps()), ""))
	}
	return profile
}

func newLink(up bool, mbps float64, layer string) Link {
	link := Link{Up: up, Layer: shorten(layer)}
	if up && mbps > 0 && mbps < maxRate {
		link.Rate = int64(mbps)
	}
	return link
}

func shorten(name string) string { return fmt.Sprintf("%.*s", maxName, name) }

// best returns the better of each part of two profiles of one device.
func (p Profile) best(later Profile) Profile {
	if p.Class != "" && later.Class != "" && p.Class != later.Class {
		return later // The adapter has been switched between InfiniBand and Ethernet, and is in effect another.
	}
	best := Profile{
		Model: later.Model, Class: cmp.Or(later.Class, p.Class), Kind: cmp.Or(later.Kind, p.Kind), Driver: later.Driver,
		Interfaces: bestLinks(p.Interfaces, later.Interfaces), Ports: bestLinks(p.Ports, later.Ports),
		Unresponsive: p.Unresponsive && later.Unresponsive,
	}
	if later.Driver == "" || machine.IsUserspaceDriver(later.Driver) {
		best.Driver = cmp.Or(p.Driver, later.Driver)
	}
	if best.Kind != NIC {
		best.Interfaces, best.Ports = nil, nil
	}
	return best
}

func bestLinks(earlier, later []Link) []Link {
	best := slices.Clone(earlier)
	for i, link := range later {
		if i == len(best) {
			best = append(best, link)
		}
		best[i] = Link{Up: best[i].Up || link.Up, Rate: max(best[i].Rate, link.Rate), Layer: cmp.Or(link.Layer, best[i].Layer)}
	}
	return best
}

// worseLinks returns the positions at which a link has gone, is down or is slower than at its best.
func worseLinks(best, now []Link) (positions []int) {
	for i, link := range best {
		if i >= len(now) || link.Up && !now[i].Up || now[i].Rate != 0 && now[i].Rate < link.Rate {
			positions = append(positions, i)
		}
	}
	return positions
}

// device returns a device that has the profile's ids and kind, and nothing else.
func (d Device) device() *pb.Device {
	vendor, product, _ := strings.Cut(d.Model, ":")
	device := &pb.Device{PciAddress: d.Address, VendorId: vendor, DeviceId: product, PciClass: d.Class}
	switch d.Kind {
	case GPU:
		device.Kind = &pb.Device_Gpu{Gpu: &pb.Gpu{}}
	case NIC:
		device.Kind = &pb.Device_Nic{Nic: &pb.Nic{}}
	case NVSwitch:
		device.Kind = &pb.Device_Nvswitch{Nvswitch: &pb.Nvswitch{}}
	}
	return device
}
