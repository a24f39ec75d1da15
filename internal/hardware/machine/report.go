package machine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
	"github.com/nodemuster/nodemuster/internal/intern"
)

// New splits an inventory up. It keeps parts of the inventory, so the caller must not change it afterwards. The caller
// passes any parts that were left out of it.
func New(inventory *pb.Inventory, leftOut ...*part.Part) (*Machine, error) {
	devices := make([][]byte, len(inventory.GetDevices()))
	for i, device := range inventory.GetDevices() {
		var err error
		if devices[i], err = proto.Marshal(device); err != nil {
			return nil, err
		}
	}
	return NewWithEncodedDevices(inventory, devices, leftOut...)
}

// NewWithEncodedDevices is New for an inventory whose devices are given apart from it, as they came over the wire. Only
// those that no other machine has are decoded.
func NewWithEncodedDevices(inventory *pb.Inventory, encoded [][]byte, leftOut ...*part.Part) (*Machine, error) {
	if err := checkTimes(inventory); err != nil {
		return nil, err
	}
	m := &Machine{
		BootID: inventory.GetBootId(), Faults: inventory.GetFaults(), reportedFaults: inventory.GetFaults(), KernelLog: inventory.GetKernelLog(),
		FeatureFiles: inventory.GetFeatureFiles(), FeatureFilesError: inventory.GetFeatureFilesError(),
	}
	if booted := inventory.GetBootTime(); booted != nil {
		m.BootTime = booted.AsTime()
	}
	rest, parts, err := new(part.Splitter).Split(inventory)
	if err != nil {
		return nil, err
	}
	for _, p := range leftOut {
		parts[p.Kind] = p
	}
	m.Parts = parts
	if m.Host, err = shareHost(rest.GetHost()); err != nil {
		return nil, err
	}

	devices, err := splitDevices(encoded)
	if err != nil {
		return nil, err
	}
	if m.Shape, err = shareShape(inventory.GetComplete(), devices, inventory.GetUnreadable()); err != nil {
		return nil, err
	}
	m.takeOwnValues(devices)
	return m, nil
}

var sharedHosts intern.Table[ID, pb.Host]

// shareHost returns one copy for all machines whose hosts are alike apart from their parts. It returns nil for nil.
func shareHost(host *pb.Host) (*pb.Host, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(host)
	if host == nil || err != nil {
		return nil, err
	}
	return sharedHosts.Share(sha256.Sum256(encoded), func() *pb.Host { return host }), nil
}

// splitDevices returns the devices sorted by address.
func splitDevices(encoded [][]byte) ([]splitDevice, error) {
	devices, splitter := make([]splitDevice, len(encoded)), deviceSplitter{}
	for i := range encoded {
		var err error
		if devices[i], err = splitter.split(encoded[i]); err != nil {
			return nil, fmt.Errorf("devices[%d]: %w", i, err)
		}
	}
	slices.SortFunc(devices, func(a, b splitDevice) int { return topology.ByAddress(&a.shared.Device, &b.shared.Device) })
	for i := 1; i < len(devices); i++ {
		if address := devices[i].shared.GetPciAddress(); address == devices[i-1].shared.GetPciAddress() {
			return nil, fmt.Errorf("device %s is listed twice", address)
		}
	}
	return devices, nil
}

func (m *Machine) takeOwnValues(devices []splitDevice) {
	m.links = make([]linkAddresses, 0, m.interfaces)
	for i, device := range devices {
		m.links = append(m.links, device.links...)
		if device.uuid != "" {
			if m.uuids == nil {
				m.uuids = make([]string, len(devices))
			}
			m.uuids[i] = device.uuid
		}
		m.addFaultIfDead(&device.shared.Device)
	}
}

// addFaultIfDead gives a device that does not respond its fault, if the report has not. The planner remembers a dead
// device by that fault, and must not forget one because the list of faults was full.
func (m *Machine) addFaultIfDead(device *pb.Device) {
	key := fault.Key{Code: fault.NotResponding, Address: device.GetPciAddress()}
	if !Responds(device) && IsPartOfMachine(device) && !slices.ContainsFunc(m.Faults, func(f *pb.Fault) bool { return fault.KeyOf(f) == key }) {
		m.Faults = fault.Sorted(append(slices.Clip(m.Faults), fault.New(key.Code, 0, key.Address, fault.NoAnswer)))
	}
}

// checkTimes refuses a time that is out of range. It cannot be encoded as JSON, so one such report would break every
// listing of the fleet.
func checkTimes(inventory *pb.Inventory) error {
	if isOutOfRange(inventory.GetBootTime()) {
		return errors.New("boot_time is out of range")
	}
	if slices.ContainsFunc(inventory.GetFaults(), func(f *pb.Fault) bool { return isOutOfRange(f.GetUntil()) || isOutOfRange(f.GetLogged()) }) {
		return errors.New("a fault has a time that is out of range")
	}
	return nil
}

func isOutOfRange(stamp *timestamppb.Timestamp) bool { return stamp != nil && !stamp.IsValid() }
