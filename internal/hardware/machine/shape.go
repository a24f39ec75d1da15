package machine

import (
	"crypto/sha256"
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
	ID         ID
	Complete   bool
	Devices    []*pb.Device
	Unreadable []*pb.ReadError

	// firstInterface is, for each device, how many interfaces come before its own.
	firstInterface []int
}

var shapes intern.Table[ID, Shape]

func shareShape(complete bool, devices []*pb.Device, unreadable []*pb.ReadError) (*Shape, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Inventory{Complete: complete, Devices: devices, Unreadable: unreadable})
	if err != nil {
		return nil, err
	}
	id := ID(sha256.Sum256(encoded))
	return shapes.Share(id, func() *Shape {
		shape, interfaces := &Shape{ID: id, Complete: complete, Devices: devices, Unreadable: unreadable}, 0
		for _, device := range devices {
			shape.firstInterface = append(shape.firstInterface, interfaces)
			interfaces += len(device.GetNic().GetInterfaces())
		}
		return shape
	}), nil
}

// Index finds the device at a PCI address.
func (s *Shape) Index(address string) (int, bool) {
	return slices.BinarySearchFunc(s.Devices, &pb.Device{PciAddress: address}, topology.ByAddress)
}

// Device returns the device at a PCI address, or nil.
func (s *Shape) Device(address string) *pb.Device {
	if i, found := s.Index(address); found {
		return s.Devices[i]
	}
	return nil
}
