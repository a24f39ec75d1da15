package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Finding is one thing that makes an expression false: a fault, or else a device or one of its links.
type Finding struct {
	Fault  *pb.Fault
	Device *pb.Device
	// Port or Interface is set if the finding is about one.
	Port      *pb.RdmaPort
	Interface *pb.Interface
	// Gone is set if that device, port or interface is no longer there.
	Gone bool
	// Field is the JSON name of the field that is wrong, if one is. Value is what it holds, or empty if it holds nothing.
	Field, Value string
	// Count is set alone, on a finding which says no more than that a count is short.
	Count string

	part baseline.Part
}

// stateFields are those that change when something breaks. The others say what a device is.
var stateFields = []string{
	"driver", "driverVersion", "firmwareVersion", "responding", "link", "maxSpeedGts", "maxWidth", "width", "faults",
	"numVfs", "interfaces", "rdmaDevices", "rdmaPorts", "mtu", "speedMbps", "state", "addresses", "bond", "active", "rateGbps",
}

func (f Finding) isEmpty() bool    { return f.Device == nil && f.Fault == nil && f.Count == "" }
func (f Finding) isState() bool    { return f.Gone || slices.Contains(stateFields, f.Field) }
func (f Finding) isIdentity() bool { return !f.isState() }

func (f Finding) isWrongInItself() bool {
	return f.Fault != nil || f.isState() || f.Device != nil && !machine.Responds(f.Device)
}

// findOwners notes, for each message that the expression can reach, which device or fault it belongs to.
func (x *explainer) findOwners() {
	x.owners = map[proto.Message]Finding{}
	in := x.now.variables.Input
	for _, f := range in.Machine.Faults {
		x.owners[f] = Finding{Fault: f}
	}
	if x.now.reads.missing {
		for _, device := range in.Compared.Missing {
			x.addOwner(device, map[proto.Message]bool{device: device.Responding == nil})
		}
	}
	for _, r := range []*run{x.before, x.now} {
		if v := r.variables.view; v != nil {
			for _, device := range v.Devices {
				x.addOwner(device, v.Restored)
			}
		}
	}
}

func (x *explainer) addOwner(device *pb.Device, gone map[proto.Message]bool) {
	whole := Finding{Device: device, Gone: gone[device], part: baseline.Part{Address: device.GetPciAddress()}}
	for _, message := range []proto.Message{device, device.GetNic(), device.GetGpu(), device.GetLink()} {
		if message.ProtoReflect().IsValid() {
			x.owners[message] = whole
		}
	}
	for _, f := range device.GetFaults() {
		x.owners[f] = Finding{Fault: f}
	}
	for i, port := range device.GetNic().GetRdmaPorts() {
		own := whole
		if !whole.Gone {
			own.Port, own.Gone, own.part.Port = port, gone[port], i+1
		}
		x.owners[port] = own
	}
	for i, iface := range device.GetNic().GetInterfaces() {
		own := whole
		if !whole.Gone {
			own.Interface, own.Gone, own.part.Interface = iface, gone[iface], i+1
		}
		x.owners[iface] = own
	}
}

// ownerOf returns the Finding that names a value, which is empty unless the value is a part of a device or a fault.
func (x *explainer) ownerOf(value ref.Val) Finding {
	if value == nil {
		return Finding{}
	}
	message, _ := value.Value().(proto.Message)
	return x.owners[message]
}

// fieldsRead returns the fields of devices and faults that a part of the expression reads. If there are none, it returns
// one empty Finding.
func (x *explainer) fieldsRead(e ast.Expr, s *scope) (findings []Finding) {
	var visit func(ast.Expr, *scope)
	visit = func(e ast.Expr, s *scope) {
		switch e, s = x.unbind(e, s); e.Kind() {
		case ast.SelectKind:
			operand := x.value(e.AsSelect().Operand(), s)
			if found := x.ownerOf(operand); found.isEmpty() {
				visit(e.AsSelect().Operand(), s)
			} else {
				found.Field, found.Value = readField(operand.Value().(proto.Message), e.AsSelect().FieldName())
				findings = append(findings, found)
			}
		case ast.CallKind:
			for _, operand := range operandsOf(e.AsCall()) {
				visit(operand, s)
			}
		default:
		}
	}
	if visit(e, s); len(findings) == 0 {
		return []Finding{{}}
	}
	return findings
}

// readField returns a field's JSON name, and its value as text.
func readField(message proto.Message, name string) (field, text string) {
	descriptor := fieldOf(message, name)
	if descriptor == nil {
		return "", ""
	}
	switch value := message.ProtoReflect().Get(descriptor); {
	case descriptor.IsList() && value.List().Len() > 0:
		text = fmt.Sprintf("of length %d", value.List().Len())
	case descriptor.IsList(), descriptor.HasPresence() && !message.ProtoReflect().Has(descriptor):
	case descriptor.Message() != nil:
		text = "set"
	default:
		text = fmt.Sprint(value.Interface())
	}
	return descriptor.JSONName(), text
}

// How likely it is that an element which was turned down is the one that should have counted.
const (
	hasAnotherValue = iota
	// Healthy machines have spare links that are down, and NICs with no RDMA port.
	isDown
	looksBroken
	hasBeenBetter
)

func (x *explainer) likelihood(f Finding) int {
	linkIsDown := f.Port != nil && !f.Port.GetActive() || f.Interface != nil && f.Interface.GetState() != "up"
	switch {
	case f.Gone || x.now.variables.Compared != nil && x.now.variables.Compared.IsWorse(f.part):
		return hasBeenBetter
	case linkIsDown || f.Value == "" && f.Field != "driver":
		return isDown
	case f.Field == "driver" && f.Value != "":
		return hasAnotherValue
	default:
		return looksBroken
	}
}

// likeliest keeps only the findings that are likeliest to be the cause.
func (x *explainer) likeliest(findings []Finding) []Finding {
	most := hasAnotherValue
	for _, f := range findings {
		most = max(most, x.likelihood(f))
	}
	return slices.DeleteFunc(findings, func(f Finding) bool { return x.likelihood(f) < most })
}

// distinct keeps the first finding about each fault and each part of a device, and none about a device that cannot be seen.
func (x *explainer) distinct(findings []Finding) []Finding {
	type subject struct {
		fault *pb.Fault
		part  baseline.Part
	}
	seen := map[subject]bool{}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		about := subject{f.Fault, f.part}
		repeated := seen[about] && (f.Fault != nil || f.part.Address != "")
		seen[about] = true
		guessed := f.Port != nil && slices.Contains(f.Device.GetUnknown(), machine.FieldRDMAPorts) ||
			f.Interface != nil && slices.Contains(f.Device.GetUnknown(), machine.FieldInterfaces) ||
			slices.ContainsFunc(f.Device.GetUnknown(), func(field string) bool { return strings.TrimPrefix(field, "nic.") == f.Field })
		return f.isEmpty() || repeated || guessed
	})
}
