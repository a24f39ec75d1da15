package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// charges maps the id of each subexpression that must be metered to the function that counts its cost. It is empty for
// most expressions.
type charges map[int64]chargeFunc

func chargesFor(checked *ast.AST, result Result) charges {
	c, buildsMessages := charges{}, len(ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.StructKind))) > 0
	ast.PreOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			c.addCall(checked, e.ID(), e.AsCall(), buildsMessages)
		case ast.StructKind:
			for _, field := range e.AsStruct().Fields() {
				c.addSizeCharges(checked, field.AsStructField().Value())
			}
		default:
		}
	}))
	if result == JSON || result == Labels {
		c.addSizeCharges(checked, checked.Expr())
	}
	return c
}

func (c charges) decorate(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	charge := c[step.ID()]
	if charge == nil {
		return step, nil
	}
	if attribute, ok := step.(interpreter.InterpretableAttribute); ok {
		return meteredAttribute{attribute, charge}, nil
	}
	return meteredStep{step, charge}, nil
}

// addCall adds the charges for the operands of one call. A function that has no case here is assumed to read each
// operand once.
func (c charges) addCall(checked *ast.AST, id int64, call ast.CallExpr, buildsMessages bool) {
	operands := operandsOf(call)
	kindOf := func(i int) types.Kind { return checked.GetType(operands[i].ID()).Kind() }
	if call.FunctionName() == operators.Add && operands[0].AsIdent() == accumulator {
		return // The list is appended to in place, so nothing is copied.
	}
	// CEL's own cost is accurate for reading a list of reported devices. Charging for its full size too would stop a
	// pool's expression that reads the list once for each device.
	isReported := func(e ast.Expr) bool {
		return checked.GetType(e.ID()).IsExactType(devicesType) && !buildsMessages
	}
	if slices.Contains(listFunctions, call.FunctionName()) && isReported(operands[0]) {
		for _, e := range operands {
			c[e.ID()] = func(m *meter, list ref.Val) { m.add(valueBytes * lengthOf(list)) }
		}
		return
	}
	switch call.FunctionName() {
	case operators.Conditional, operators.Index, operators.OptIndex, operators.OptSelect, visibleFunction,
		"dyn", "or", "orValue", "hasValue", "value", "first", "last", "distance", "nearest":
		return // These pass their operands on without reading their contents.
	case operators.Equals, operators.NotEquals, "startsWith", "endsWith":
		if slices.ContainsFunc(operands, isLiteral) {
			return
		}
	case operators.In:
		if kindOf(1) == types.MapKind || isReported(operands[1]) {
			operands = operands[:1]
		}
	case "size":
		if kindOf(0) == types.ListKind || kindOf(0) == types.MapKind {
			return
		}
	case "distinct":
		c[operands[0].ID()] = func(m *meter, list ref.Val) { m.add(m.chargeSize(list) * lengthOf(list)) }
		return
	case "replace", "join", "indexOf", "lastIndexOf", "sets.contains", "sets.equivalent", "sets.intersects":
		c.addProduct(id, operands, (*meter).chargeSize)
		return
	case "matches":
		c.addProduct(id, operands, chargePattern)
		return
	}
	c.addSizeCharges(checked, operands...)
}

// listFunctions build a new list without reading the elements of their operands.
var listFunctions = []string{operators.Add, "slice"}

// accumulator is the list that map and filter build.
const accumulator = "@result"

// addSizeCharges charges each operand by its size. It skips constants, because CEL optimises `x in [...]` into a set
// lookup only if the constant list is not wrapped.
func (c charges) addSizeCharges(checked *ast.AST, operands ...ast.Expr) {
	for _, e := range operands {
		switch checked.GetType(e.ID()).Kind() {
		case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind:
		default:
			if !isConstant(e) {
				c[e.ID()] = func(m *meter, value ref.Val) { m.chargeSize(value) }
			}
		}
	}
}

// addProduct adds the charges for a function that may read its other operands once for each element of the first, so
// that its cost is the product of their sizes.
func (c charges) addProduct(call int64, operands []ast.Expr, chargeSize func(*meter, ref.Val) int) {
	literals := 0
	for _, other := range operands[1:] {
		if isLiteral(other) {
			literals += max(0, chargeSize(&meter{}, other.AsLiteral())-valueBytes)
		} else {
			c[other.ID()] = func(m *meter, value ref.Val) { m.add(chargeSize(m, value) * m.lengths[call]) }
		}
	}
	c[operands[0].ID()] = func(m *meter, value ref.Val) {
		m.chargeSize(value)
		m.add(lengthOf(value) * literals)
		if m.lengths == nil {
			m.lengths = map[int64]int{}
		}
		m.lengths[call] = lengthOf(value)
	}
}

// chargePattern is chargeSize for a regular expression. Its result includes the size of the compiled program, which is
// large for a short pattern such as a{1000}.
func chargePattern(m *meter, pattern ref.Val) int {
	text, _ := pattern.(types.String)
	bytes, steps := m.chargeSize(pattern), patternSize(string(text))
	if steps > maxPatternSize {
		m.add(maxHandledBytes) // It was computed, or it would have been refused.
	}
	return bytes + steps
}

func lengthOf(value ref.Val) int {
	if sized, ok := value.(traits.Sizer); ok {
		return int(sized.Size().(types.Int))
	}
	return 0
}

func isLiteral(e ast.Expr) bool { return e.Kind() == ast.LiteralKind }

// isConstant reports whether an expression is a literal, a list of literals, or a conversion of one such as
// duration("1h"). CEL evaluates these at compile time.
func isConstant(e ast.Expr) bool {
	switch e.Kind() {
	case ast.ListKind:
		return !slices.ContainsFunc(e.AsList().Elements(), isComputed)
	case ast.CallKind:
		return overloads.IsTypeConversionFunction(e.AsCall().FunctionName()) && !slices.ContainsFunc(e.AsCall().Args(), isComputed)
	default:
		return isLiteral(e)
	}
}

func isComputed(e ast.Expr) bool { return !isLiteral(e) }
