package expr

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Input holds the values of an expression's variables. It is not safe for concurrent use.
type Input struct {
	// Machine must be set for an expression that reads hardware.
	Machine *machine.Machine
	Missing []*pb.Device
	// Node is called when `node` is read.
	Node func() *pb.NodeVariable
	// Object is an unstructured Kubernetes object.
	Object map[string]any

	plainLists, addressedLists *deviceLists
}

type deviceLists struct {
	devices, gpus, nics []*pb.Device
}

// lists returns the values of `devices`, `gpus` and `nics`. It fills in MAC and IP addresses only on request, because
// that means copying the devices.
func (in *Input) lists(withAddresses bool) *deviceLists {
	if withAddresses {
		if in.addressedLists == nil {
			in.addressedLists = newDeviceLists(in.Machine.DevicesWithAddresses())
		}
		return in.addressedLists
	}
	if in.plainLists == nil {
		in.plainLists = newDeviceLists(in.Machine.Devices)
	}
	return in.plainLists
}

func newDeviceLists(devices []*pb.Device) *deviceLists {
	return &deviceLists{
		devices: devices,
		gpus:    slices.DeleteFunc(slices.Clone(devices), func(device *pb.Device) bool { return !machine.IsPhysicalGPU(device) }),
		nics:    slices.DeleteFunc(slices.Clone(devices), func(device *pb.Device) bool { return device.GetNic() == nil }),
	}
}

// activation gives CEL the variables of an Input during one run.
type activation struct {
	*Input

	withAddresses bool
	// device is the index of `device` among the machine's devices.
	device int
	// handedOver is set when that device is a NIC that a pod or a userspace driver holds.
	handedOver bool
	meter      meter
}

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	if a.handedOver && (name == "device" || name == "nics" || name == "devices") {
		return types.NewUnknown(0, nil), true
	}
	switch name {
	case "devices":
		return a.lists(a.withAddresses).devices, true
	case "gpus":
		return a.lists(a.withAddresses).gpus, true
	case "nics":
		return a.lists(a.withAddresses).nics, true
	case "device", visibleDevice:
		return a.lists(a.withAddresses).devices[a.device], true
	case "missing":
		return a.Missing, true
	case "node":
		return a.Node(), true
	case "object":
		return a.Object, true
	case meterName:
		return &a.meter, true
	default:
		return nil, false
	}
}
