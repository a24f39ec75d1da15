// Package machine stores the probes' inventories compactly. A fleet has thousands of nodes but few models of server.
// Each inventory is therefore split into a Shape and some other parts, which identical machines share, and the few values that are
// particular to one machine.
package machine

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// Machine is the inventory of one node. It is immutable.
type Machine struct {
	*Shape

	Parts part.Set
	// Host is nil if the report has none. It is without its parts, which Parts.JoinHost puts in.
	Host              *pb.Host
	FeatureFiles      []*pb.FeatureSource
	FeatureFilesError string

	Faults    []*pb.Fault
	KernelLog *pb.KernelLog
	// reportedFaults is Faults as the probe sent it.
	reportedFaults []*pb.Fault

	BootID string
	// BootTime is zero when the probe did not report it.
	BootTime time.Time
	// links has one entry for each interface, in the order of the shape's devices.
	links []linkAddresses
	// uuids has the GPUs' UUIDs, by the index of the device. It is nil if none has one.
	uuids []string
}

// linkAddresses holds the fields of a network interface that differ between otherwise identical machines.
type linkAddresses struct {
	mac       string
	addresses []string
}

// Equal reports whether two machines have the same inventory. The receiver may be nil, and the result is then false.
func (m *Machine) Equal(other *Machine) bool {
	sameLink := func(a, b linkAddresses) bool { return a.mac == b.mac && slices.Equal(a.addresses, b.addresses) }
	samePart := func(a, b *part.Part) bool { return a == b || a != nil && b != nil && a.Digest == b.Digest }
	sameFile := func(a, b *pb.FeatureSource) bool { return proto.Equal(a, b) }
	sameFault := func(a, b *pb.Fault) bool { return proto.Equal(a, b) }
	return m != nil && m.ID == other.ID && slices.EqualFunc(m.Parts[:], other.Parts[:], samePart) && m.BootID == other.BootID && m.BootTime.Equal(other.BootTime) &&
		slices.EqualFunc(m.links, other.links, sameLink) && slices.Equal(m.uuids, other.uuids) &&
		slices.EqualFunc(m.reportedFaults, other.reportedFaults, sameFault) && proto.Equal(m.KernelLog, other.KernelLog) &&
		proto.Equal(m.Host, other.Host) && slices.EqualFunc(m.FeatureFiles, other.FeatureFiles, sameFile) && m.FeatureFilesError == other.FeatureFilesError
}

// ListsTheBus reports whether the report says which devices the machine has, even if some of them could not be read.
func (m *Machine) ListsTheBus() bool { return m.Complete || m.Parts[part.PCI] != nil }

// WithFaults returns the machine with other faults. A device that has the fault NotResponding is marked as such.
func (m *Machine) WithFaults(faults []*pb.Fault) *Machine {
	if slices.Equal(m.Faults, faults) {
		return m
	}
	changed := *m
	changed.Faults = faults
	for _, f := range faults {
		if i, found := m.Index(f.GetPciAddress()); found && fault.Code(f.GetCode()) == fault.NotResponding && changed.Devices[i].Responding == nil {
			changed.Shape = changed.withDeadDevice(i)
		}
	}
	return &changed
}

// FullDevices returns the machine's devices with their MACs, addresses, UUIDs and faults. They must not be changed.
func (m *Machine) FullDevices() []*pb.Device { return fault.Attach(m.devicesWithAddresses(), m.Faults) }

func (m *Machine) devicesWithAddresses() []*pb.Device {
	devices, links := slices.Clone(m.Devices), m.links
	for i, device := range devices {
		hasUUID := m.uuids != nil && m.uuids[i] != ""
		if len(device.GetNic().GetInterfaces()) == 0 && !hasUUID {
			continue
		}
		if devices[i] = proto.CloneOf(device); hasUUID {
			devices[i].GetGpu().Uuid = m.uuids[i]
		}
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

// Inventory returns what was reported, without its Parts. It must not be changed.
func (m *Machine) Inventory() *pb.Inventory {
	inventory := &pb.Inventory{
		Complete: m.Complete, Devices: fault.Attach(m.devicesWithAddresses(), m.reportedFaults), BootId: m.BootID, Unreadable: m.Unreadable,
		Faults: m.reportedFaults, KernelLog: m.KernelLog, Host: m.Host, FeatureFiles: m.FeatureFiles, FeatureFilesError: m.FeatureFilesError,
	}
	if !m.BootTime.IsZero() {
		inventory.BootTime = timestamppb.New(m.BootTime)
	}
	return inventory
}
