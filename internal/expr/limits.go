package expr

import (
	"errors"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// The limits on an expression. When a pool's expression runs for each device, maxCost and maxHandledBytes apply to all
// of a node's devices together.
const (
	MaxSourceBytes  = 4096
	maxConstructors = 64
	maxComputedKeys = 4
	// maxCost is in CEL's units, about one for each step.
	maxCost         = 250_000
	maxHandledBytes = 16 << 20
)

// ErrTooCostly is wrapped by the error of a run that passes a limit.
var ErrTooCostly = errors.New("the expression passed its cost limit")

var (
	errTooManySteps = fmt.Errorf("%w of %d", ErrTooCostly, maxCost)
	errTooMuchData  = fmt.Errorf("%w of %d MiB of text and lists handled", ErrTooCostly, maxHandledBytes>>20)
)

// checkTypeGrowth rejects an expression that would take too long to type-check. CEL's checker has no limit and cannot
// be interrupted. Its time is cubic in the depth of a type, and each nested {x: x} doubles the size of a type, so
// thirty of them would use all memory.
func checkTypeGrowth(parsed *ast.AST) error {
	constructors, computedKeys := 0, 0
	ast.PreOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if deepensType(e) {
			constructors++
		}
		if slices.ContainsFunc(e.AsMap().Entries(), func(entry ast.EntryExpr) bool { return !isText(entry.AsMapEntry().Key()) }) {
			computedKeys++
		}
	}))
	switch {
	case constructors > maxConstructors:
		return fmt.Errorf("the expression builds a list, map or optional in %d places; the limit is %d", constructors, maxConstructors)
	case computedKeys > maxComputedKeys:
		return fmt.Errorf("the expression has %d maps with a computed key; the limit is %d", computedKeys, maxComputedKeys)
	default:
		return nil
	}
}

// isText reports whether an expression is a literal, or starts with one that something is added to. Its type is then
// as small as a type can be.
func isText(e ast.Expr) bool {
	return isLiteral(e) || e.AsCall().FunctionName() == operators.Add && isText(e.AsCall().Args()[0])
}

// deepensType reports whether an expression's type can be one level deeper than that of any other.
func deepensType(e ast.Expr) bool {
	switch e.Kind() {
	case ast.ListKind:
		return !isConstant(e)
	case ast.MapKind:
		return slices.ContainsFunc(e.AsMap().Entries(), func(entry ast.EntryExpr) bool { return isComputed(entry.AsMapEntry().Value()) })
	default:
		return slices.Contains([]string{"of", "ofNonZeroValue", "optional.of", "type"}, e.AsCall().FunctionName())
	}
}
