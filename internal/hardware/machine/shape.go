package machine

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"weak"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// ShapeID is the hash of a Shape's contents.
type ShapeID [sha256.Size]byte

// Shape is an inventory without the MAC addresses, IP addresses, boot id and boot time. Machines of the same model in
// the same state share one Shape, which is immutable.
type Shape struct {
	ID         ShapeID
	Complete   bool
	Devices    []*pb.Device
	Unreadable []*pb.ReadError
	Summary

	// firstInterface is, for each device, how many interfaces come before its own.
	firstInterface []int
}

// shapes maps each ShapeID to a weak pointer, so that a Shape is freed once no Machine uses it.
var shapes sync.Map

// intern returns the shared Shape for an inventory whose addresses and boot have been removed.
func intern(inventory *pb.Inventory) (*Shape, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(inventory)
	if err != nil {
		return nil, err
	}
	id := ShapeID(sha256.Sum256(encoded))
	if known, found := shapes.Load(id); found {
		if shape := known.(weak.Pointer[Shape]).Value(); shape != nil {
			return shape, nil
		}
	}
	shape := &Shape{
		ID: id, Complete: inventory.GetComplete(), Devices: inventory.GetDevices(),
		Unreadable: inventory.GetUnreadable(), Summary: summarize(inventory.GetDevices()),
	}
	interfaces := 0
	for _, device := range shape.Devices {
		shape.firstInterface = append(shape.firstInterface, interfaces)
		interfaces += len(device.GetNic().GetInterfaces())
	}
	pointer := weak.Make(shape)
	shapes.Store(id, pointer)
	runtime.AddCleanup(shape, func(id ShapeID) { shapes.CompareAndDelete(id, pointer) }, id)
	return shape, nil
}
