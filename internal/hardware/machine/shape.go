package machine

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
	"github.com/nodemuster/nodemuster/internal/intern"
)

// ID is the hash of a Shape's contents.
type ID [sha256.Size]byte

// Shape is an inventory's devices, without their MAC addresses, IP addresses, UUIDs and faults. Machines of the same
// model in the same state share one Shape, which is immutable.
type Shape struct {
	ID ID
	// CoarseID is equal for shapes that differ only in their DetailFields.
	CoarseID   ID
	Complete   bool
	Devices    []*pb.Device
	Unreadable []*pb.ReadError

	// firstInterface is, for each device, how many interfaces come before its own.
	firstInterface []int
	interfaces     int
}

var shapes intern.Table[ID, Shape]

func shareShape(complete bool, devices []splitDevice, unreadable []*pb.ReadError) (*Shape, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Inventory{Complete: complete, Unreadable: unreadable})
	if err != nil {
		return nil, err
	}
	id := hashShape(encoded, devices, func(d *splitDevice) *ID { return &d.id })
	return shapes.Share(id, func() *Shape {
		shape := &Shape{ID: id, Complete: complete, Unreadable: unreadable, Devices: make([]*pb.Device, len(devices)), firstInterface: make([]int, len(devices))}
		shape.CoarseID = hashShape(encoded, devices, func(d *splitDevice) *ID { return &d.shared.coarseID })
		for i, device := range devices {
			shape.Devices[i], shape.firstInterface[i] = &device.shared.Device, shape.interfaces
			shape.interfaces += len(device.links)
		}
		return shape
	}), nil
}

func hashShape(rest []byte, devices []splitDevice, idOf func(*splitDevice) *ID) ID {
	hash, restID := sha256.New(), sha256.Sum256(rest)
	hash.Write(restID[:])
	for i := range devices {
		hash.Write(idOf(&devices[i])[:])
	}
	return ID(hash.Sum(nil))
}

// withDeadDevice returns the shape with one device, given by index, marked as not responding.
func (s *Shape) withDeadDevice(i int) *Shape {
	id := ID(sha256.Sum256(fmt.Appendf(nil, "%x dead %d", s.ID, i)))
	return shapes.Share(id, func() *Shape {
		changed, dead := *s, proto.CloneOf(s.Devices[i])
		dead.Responding, dead.Unknown = new(false), slices.DeleteFunc(dead.Unknown, func(field string) bool { return field == FieldResponding })
		changed.ID, changed.CoarseID, changed.Devices = id, id, slices.Clone(s.Devices)
		changed.Devices[i] = dead
		return &changed
	})
}

// Index finds the device at a PCI address.
func (s *Shape) Index(address string) (int, bool) {
	return slices.BinarySearchFunc(s.Devices, address, func(device *pb.Device, address string) int {
		return topology.CompareAddresses(device.GetPciAddress(), address)
	})
}

// Device returns the device at a PCI address, or nil.
func (s *Shape) Device(address string) *pb.Device {
	if i, found := s.Index(address); found {
		return s.Devices[i]
	}
	return nil
}
