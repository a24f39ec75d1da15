package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// reads says which inputs an expression's value can depend on.
type reads struct {
	hardware, missing, node bool
	// addresses is set if the expression may read a MAC or IP address. Those differ between machines of the same shape.
	addresses bool
}

// ReadsHardware reports whether the expression needs a probe's report.
func (p *Program) ReadsHardware() bool { return p.reads.hardware }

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
				found.hardware = true
			case "missing":
				found.hardware, found.missing = true, true
			case "node":
				found.node = true
			}
		case ast.SelectKind:
			field := e.AsSelect().FieldName()
			found.addresses = found.addresses || field == "mac" || field == "addresses"
		case ast.CallKind:
			found.addresses = found.addresses || mayReadAnyField(checked, e.AsCall())
		default:
		}
	}))
	return found
}

func mayReadAnyField(checked *ast.AST, call ast.CallExpr) bool {
	switch call.FunctionName() {
	case operators.OptSelect:
		field := call.Args()[1].AsLiteral()
		return field == types.String("mac") || field == types.String("addresses")
	case operators.Index, operators.OptIndex:
		return checked.GetType(call.Args()[0].ID()).Kind() == types.DynKind
	default:
		return false
	}
}
