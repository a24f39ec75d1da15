package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
)

// The host cannot see some fields of a NIC that a pod or a userspace driver holds. For such a NIC, `device` and the
// lists that include it evaluate to CEL's unknown value. Reads of the fields that are still visible are rewritten at
// compile time to use a second variable, which is always the real device.
//
// cel-go's partial evaluation would have the same effect, but its time doubles with each nested macro, and no cost
// limit counts that time.

// visibleDevice is the name of the second variable. It is not a valid identifier, so no expression can refer to it.
const visibleDevice = "@device"

// These are the fields that the host cannot see, by their JSON and protobuf names. They include `responding` and
// `link`, because a userspace driver may put the device to sleep, and the probe then cannot read them.
var (
	hiddenDeviceFields = []string{"driver", "responding", "link", "iommuGroup", "iommu_group"}
	hiddenNICFields    = []string{"interfaces", "primary", "rdmaPorts", "rdma_ports", "rdmaDevices", "rdma_devices"}
)

// redirectVisibleReads rewrites a checked expression in place, so that reads of visible fields use visibleDevice. It
// does nothing if the expression declares a variable of its own that is named `device`.
func redirectVisibleReads(checked *ast.AST) {
	var reads []ast.Expr
	shadowed := false
	ast.PreOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if loop := e.AsComprehension(); e.Kind() == ast.ComprehensionKind {
			shadowed = shadowed || slices.Contains([]string{loop.IterVar(), loop.IterVar2(), loop.AccuVar()}, "device")
		}
		if variable := visibleRead(e); variable != nil && variable.AsIdent() == "device" {
			reads = append(reads, variable)
		}
	}))
	if shadowed {
		return
	}
	for _, read := range reads {
		read.SetKindCase(ast.NewExprFactory().NewIdent(read.ID(), visibleDevice))
		checked.SetReference(read.ID(), ast.NewIdentReference(visibleDevice, nil))
	}
}

// visibleRead returns the x of x.field, x.nic.field or has(x.nic), unless the field is hidden. Otherwise it returns nil.
func visibleRead(e ast.Expr) ast.Expr {
	if e.Kind() != ast.SelectKind {
		return nil
	}
	read := e.AsSelect()
	field, operand := read.FieldName(), read.Operand()
	switch {
	case operand.AsSelect().FieldName() == "nic" && !slices.Contains(hiddenNICFields, field):
		return operand.AsSelect().Operand()
	case slices.Contains(hiddenDeviceFields, field), field == "nic" && !read.IsTestOnly():
		return nil
	default:
		return operand
	}
}
