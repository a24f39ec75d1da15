package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// reads says which inputs an expression's value can depend on.
type reads struct {
	devices, missing, faults, pci, host, features, node bool
	// deviceFaults is set if the expression may read a field named faults.
	deviceFaults bool
	// addresses is set if it may read a MAC, an IP address or a UUID. Those differ between machines of the same shape.
	addresses bool
	// details is set if it may read one of machine.DetailFields.
	details bool
	// parts are the shared parts of the inventory that it reads. otherHostUses counts its uses of `host` for anything else.
	parts         []part.Kind
	otherHostUses int
}

// ReadsHardware reports whether the expression needs a probe's report.
func (p *Program) ReadsHardware() bool { return p.ReadsDevices() || p.reads.host }

// ReadsDevices reports whether it reads anything about the machine's devices, their faults or its PCI bus.
func (p *Program) ReadsDevices() bool { return p.ReadsDeviceLists() || p.reads.faults || p.reads.pci }

// ReadsDeviceLists reports whether it reads `devices`, `gpus`, `nics`, `device` or `missing`, which need the baseline.
func (p *Program) ReadsDeviceLists() bool { return p.reads.devices || p.reads.missing }

// ReadsLosses reports whether it reads what depends on the machine's past: its missing devices, or its faults.
func (p *Program) ReadsLosses() bool {
	return p.reads.missing || p.reads.faults || p.reads.deviceFaults
}

// ReadsFeatures reports whether it names `features`.
func (p *Program) ReadsFeatures() bool { return p.reads.features }

// ReadsNode reports whether it names `node`.
func (p *Program) ReadsNode() bool { return p.reads.node }

// hostParts has the parts that hold each field of `host`.
var hostParts = map[string][]part.Kind{
	"osRelease": {part.OSRelease}, "kernel": {part.Kernel, part.KernelConfig}, "cpu": {part.CPU},
}

// readsOf finds which inputs an expression reads. When it cannot tell, it assumes that the input is read, which costs
// time but never gives a wrong result.
func readsOf(checked *ast.AST) reads {
	var found reads
	ast.PreOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			found.addVariable(strings.TrimPrefix(e.AsIdent(), "."))
		case ast.SelectKind:
			field := e.AsSelect().FieldName()
			if found.addField(field); e.AsSelect().Operand().AsIdent() == "host" && hostParts[field] != nil {
				found.parts, found.otherHostUses = append(found.parts, hostParts[field]...), found.otherHostUses-1
			}
		case ast.CallKind:
			found.addCall(checked, e.AsCall())
		default:
		}
	}))
	if found.otherHostUses > 0 { // Such a use may pass the whole host on, as to cel.bind.
		found.parts = append(found.parts, part.OSRelease, part.Kernel, part.KernelConfig, part.CPU)
	}
	return found
}

func (r *reads) addVariable(name string) {
	switch name {
	case "devices", "gpus", "nics", "device":
		r.devices = true
	case "missing":
		r.missing = true
	case "faults":
		r.faults = true
	case "pci":
		r.pci, r.parts = true, append(r.parts, part.PCI)
	case "host":
		r.host, r.otherHostUses = true, r.otherHostUses+1
	case "features":
		r.features = true
	case "node":
		r.node = true
	}
}

func (r *reads) addField(name string) {
	r.addresses = r.addresses || name == "mac" || name == "addresses" || name == "uuid"
	r.details = r.details || slices.Contains(machine.DetailFields, name)
	r.deviceFaults = r.deviceFaults || name == "faults"
}

func (r *reads) addCall(checked *ast.AST, call ast.CallExpr) {
	switch call.FunctionName() {
	case operators.OptSelect:
		field, _ := call.Args()[1].AsLiteral().(types.String)
		r.addField(string(field))
	case operators.Index, operators.OptIndex:
		// The index of a value whose type is not known may name any field.
		r.addresses = r.addresses || checked.GetType(call.Args()[0].ID()).Kind() == types.DynKind
	case operators.Add, operators.Conditional, "size", "distance", "nearest":
	default:
		// A function such as == reads every field of a message.
		r.details = r.details || slices.ContainsFunc(operandsOf(call), func(e ast.Expr) bool { return mayHoldMessage(checked.GetType(e.ID())) })
	}
}

func mayHoldMessage(t *types.Type) bool {
	return t.Kind() == types.StructKind || t.Kind() == types.DynKind || slices.ContainsFunc(t.Parameters(), mayHoldMessage)
}

// needsFullDevices reports whether the expression may read anything of a machine's devices that is not in its shape.
func (r *reads) needsFullDevices(m *machine.Machine) bool {
	return r.devices && (r.addresses || r.deviceFaults && len(m.Faults) > 0)
}

// isPerNode reports whether the expression reads anything that the machine does not share with others.
func (r *reads) isPerNode(m *machine.Machine) bool {
	return r.node || r.features || r.needsFullDevices(m) || r.faults && len(m.Faults) > 0
}
