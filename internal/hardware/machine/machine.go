// Package machine stores the probes' inventories compactly. A fleet has thousands of nodes but few models of server.
// Each inventory is therefore split into a Shape, which identical machines share, and the few values that are
// particular to one machine.
package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

// Machine is the inventory of one node. It is immutable.
type Machine struct {
	*Shape

	BootID string
	// BootTime is zero when the probe did not report it.
	BootTime time.Time
	// links has one entry for each interface, in the order of the shape's devices.
	links []linkAddresses
}

// linkAddresses holds the fields of a network interface that differ between otherwise identical machines.
type linkAddresses struct {
	mac       string
	addresses []string
}

// New splits an inventory into its shape and its addresses. It modifies and keeps the inventory, so the caller must not
// use it afterwards.
func New(inventory *pb.Inventory) (*Machine, error) {
	devices := inventory.GetDevices()
	slices.SortFunc(devices, topology.ByAddress)
	m := &Machine{BootID: inventory.GetBootId()}
	if booted := inventory.GetBootTime(); booted != nil {
		// A time that is out of range cannot be encoded as JSON, so one such report would break every listing of the
		// fleet.
		if !booted.IsValid() {
			return nil, errors.New("boot_time is out of range")
		}
		m.BootTime = booted.AsTime()
	}
	inventory.BootId, inventory.BootTime = "", nil
	for i, device := range devices {
		if i > 0 && device.GetPciAddress() == devices[i-1].GetPciAddress() {
			return nil, fmt.Errorf("device %s is listed twice", device.GetPciAddress())
		}
		for _, link := range device.GetNic().GetInterfaces() {
			m.links = append(m.links, linkAddresses{link.GetMac(), link.GetAddresses()})
			link.Mac, link.Addresses = "", nil
		}
	}
	var err error
	m.Shape, err = intern(inventory)
	return m, err
}

// Equal reports whether two machines have the same inventory. The receiver may be nil, and the result is then false.
func (m *Machine) Equal(other *Machine) bool {
	same := func(a, b linkAddresses) bool { return a.mac == b.mac && slices.Equal(a.addresses, b.addresses) }
	return m != nil && m.ID == other.ID && m.BootID == other.BootID && m.BootTime.Equal(other.BootTime) &&
		slices.EqualFunc(m.links, other.links, same)
}

// DevicesWithAddresses returns the machine's devices with their MACs and addresses. They must not be changed.
func (m *Machine) DevicesWithAddresses() []*pb.Device {
	devices, links := slices.Clone(m.Devices), m.links
	for i, device := range devices {
		if len(device.GetNic().GetInterfaces()) == 0 {
			continue
		}
		devices[i] = proto.CloneOf(device)
		for _, link := range devices[i].GetNic().GetInterfaces() {
			link.Mac, link.Addresses = links[0].mac, links[0].addresses
			links = links[1:]
		}
	}
	return devices
}

// InterfaceAddresses returns the MAC and addresses of one interface of one device, both given by index.
func (m *Machine) InterfaceAddresses(device, link int) (mac string, addresses []string) {
	found := m.links[m.firstInterface[device]+link]
	return found.mac, found.addresses
}

// Index finds the device at a PCI address.
func (m *Machine) Index(address string) (int, bool) {
	return slices.BinarySearchFunc(m.Devices, &pb.Device{PciAddress: address}, topology.ByAddress)
}

// CountInterfaces counts the interfaces of one device. It leaves out IPoIB child interfaces, which
// come and go with pods. A child's 20-byte address differs from its parent's only in the first four bytes.
func (m *Machine) CountInterfaces(device int) int {
	const ipoibLength, ipoibPrefix = 20*len("00:") - 1, 4 * len("00:")
	interfaces := m.Devices[device].GetNic().GetInterfaces()
	if len(interfaces) <= 1 {
		return len(interfaces)
	}
	count, ipoibPorts := 0, []string{}
	for link := range interfaces {
		if mac, _ := m.InterfaceAddresses(device, link); len(mac) != ipoibLength {
			count++
		} else if !slices.Contains(ipoibPorts, mac[ipoibPrefix:]) {
			ipoibPorts = append(ipoibPorts, mac[ipoibPrefix:])
		}
	}
	return count + len(ipoibPorts)
}

// Inventory returns what was reported. It must not be changed.
func (m *Machine) Inventory() *pb.Inventory {
	inventory := &pb.Inventory{Complete: m.Complete, Devices: m.DevicesWithAddresses(), BootId: m.BootID, Unreadable: m.Unreadable}
	if !m.BootTime.IsZero() {
		inventory.BootTime = timestamppb.New(m.BootTime)
	}
	return inventory
}
