package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
)

// For a NIC that a pod or a userspace driver holds, `device` is CEL's unknown value, and so are the lists that include it.
// Reads of the fields that the host can still see are pointed at a second variable, which is always the real device.
//
// cel-go's own partial evaluation would do the same, but its time doubles with each nested macro, and no cost limit counts that.

// visibleDevice is the second variable. No expression can spell it.
const visibleDevice = "@device"

// These fields are hidden, under either of their names. A userspace driver may put the
// device to sleep, and the probe then cannot read `responding` or `link`.
var (
	hiddenDeviceFields = []string{"driver", "responding", "link", "iommuGroup", "iommu_group"}
	hiddenNICFields    = []string{"interfaces", "primary", "rdmaPorts", "rdma_ports", "rdmaDevices", "rdma_devices"}
)

// redirectVisibleReads rewrites a checked expression in place. It leaves alone one that gives the name `device` to a variable of its own.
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
