package expr

import (
	"slices"

	"cel.dev/cel-go/interpreter"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Input holds the values of an expression's variables. It is not safe for concurrent use.
type Input struct {
	// Machine and Compared must be set for an expression that reads devices. For the rest of a report, Machine is enough.
	Machine  *machine.Machine
	Compared *baseline.Comparison
	// Features is the value of `features`.
	Features map[string]string
	// Node is called when `node` is read.
	Node func() *pb.NodeVariable
	// Object is an unstructured Kubernetes object.
	Object map[string]any
	// Pace is nil if every run is to be made at once, however long it takes.
	Pace *Pace

	views []*view
}

// view holds the values of `devices`, `gpus` and `nics` under one assumption.
type view struct {
	baseline.View

	assumption baseline.Assumption
	// full is set if the devices have their addresses, UUIDs and faults. Those are filled in only on request, because
	// that means copying the devices.
	full       bool
	gpus, nics []*pb.Device
}

func (in *Input) view(assumption baseline.Assumption, full bool) *view {
	for _, v := range in.views {
		if v.assumption == assumption && v.full == full {
			return v
		}
	}
	v := &view{assumption: assumption, full: full}
	if v.Devices = in.Machine.Devices; full {
		v.Devices = in.Machine.FullDevices()
	}
	if assumption != (baseline.Assumption{}) {
		v.View = *in.Compared.Assume(v.Devices, assumption)
	}
	v.gpus = slices.DeleteFunc(slices.Clone(v.Devices), func(device *pb.Device) bool { return !machine.IsPhysicalGPU(device) })
	v.nics = slices.DeleteFunc(slices.Clone(v.Devices), func(device *pb.Device) bool { return device.GetNic() == nil })
	in.views = append(in.views, v)
	return v
}

// activation gives CEL the variables of an Input during one run.
type activation struct {
	*Input

	// view is nil for an expression that reads no devices.
	view *view
	// device is the index of `device` in the view.
	device int
	// host is nil for an expression that does not read it.
	host   *pb.Host
	hidden hiddenFields
	meter  meter
}

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "devices":
		return a.view.Devices, true
	case "gpus":
		return a.view.gpus, true
	case "nics":
		return a.view.nics, true
	case "device":
		return a.view.Devices[a.device], true
	case "missing":
		return a.Compared.Missing, true
	case "faults":
		return a.Machine.Faults, true
	case "pci":
		return a.Machine.Parts.Functions(), true
	case "host":
		return a.host, true
	case "features":
		return a.Features, true
	case "node":
		return a.Node(), true
	case "object":
		return a.Object, true
	case hiddenName:
		return &a.hidden, true
	case meterName:
		return &a.meter, true
	default:
		return nil, false
	}
}
