package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// reads says which inputs an expression's value can depend on.
type reads struct {
	devices, missing, faults, node bool
	// deviceFaults is set if the expression may read a field named faults.
	deviceFaults bool
	// addresses is set if it may read a MAC, an IP address or a UUID. Those differ between machines of the same shape.
	addresses bool
}

// ReadsHardware reports whether the expression needs a probe's report.
func (p *Program) ReadsHardware() bool { return p.reads.devices || p.reads.missing || p.reads.faults }

// ReadsDevices reports whether it needs a report that lists the devices. Faults are reported even when a scan fails.
func (p *Program) ReadsDevices() bool { return p.reads.devices || p.reads.missing }

// ReadsLosses reports whether it reads what depends on the machine's past: its missing devices, or its faults.
func (p *Program) ReadsLosses() bool {
	return p.reads.missing || p.reads.faults || p.reads.deviceFaults
}

// ReadsNode reports whether the expression names `node`.
func (p *Program) ReadsNode() bool { return p.reads.node }

// readsOf finds which inputs an expression reads. When it cannot tell, it assumes that the input is read, which costs
// time but never gives a wrong result.
func readsOf(checked *ast.AST) reads {
	var found reads
	ast.PreOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			switch strings.TrimPrefix(e.AsIdent(), ".") {
			case "devices", "gpus", "nics", "device":
				found.devices = true
			case "missing":
				found.missing = true
			case "faults":
				found.faults = true
			case "node":
				found.node = true
			}
		case ast.SelectKind:
			found.addField(e.AsSelect().FieldName())
		case ast.CallKind:
			found.addCall(checked, e.AsCall())
		default:
		}
	}))
	return found
}

func (r *reads) addField(name string) {
	r.addresses = r.addresses || name == "mac" || name == "addresses" || name == "uuid"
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
	}
}

// needsFullDevices reports whether the expression may read anything of a machine's devices that is not in its shape.
func (r *reads) needsFullDevices(m *machine.Machine) bool {
	return r.addresses || r.deviceFaults && len(m.Faults) > 0
}
