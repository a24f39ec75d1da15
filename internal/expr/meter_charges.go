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

// charges says which parts of an expression the meter sees, by id. A usual one has none.
type charges map[int64]chargeFunc

func chargesFor(checked *ast.AST, result Result) charges {
	c := charges{}
	ast.PreOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			c.addCall(checked, e.ID(), e.AsCall())
		case ast.StructKind:
			for _, field := range e.AsStruct().Fields() {
				c.addSizeCharges(checked, field.AsStructField().Value())
			}
		default:
		}
	}))
	if result == JSON {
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

// addCall takes a function that it does not name to read each operand once.
func (c charges) addCall(checked *ast.AST, id int64, call ast.CallExpr) {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	kindOf := func(i int) types.Kind { return checked.GetType(operands[i].ID()).Kind() }
	if call.FunctionName() == operators.Add && operands[0].AsIdent() == accumulator {
		return // It grows in place, by one.
	}
	// CEL's own cost is right for reading a list of reported devices, which a pool may do once for each.
	isReported := func(e ast.Expr) bool {
		return checked.GetType(e.ID()).IsExactType(devicesType) && !buildsMessages(checked)
	}
	if slices.Contains(listFunctions, call.FunctionName()) && isReported(operands[0]) {
		for _, e := range operands {
			c[e.ID()] = func(m *meter, list ref.Val) { m.add(valueBytes * lengthOf(list)) }
		}
		return
	}
	switch call.FunctionName() {
	case operators.Conditional, operators.Index, operators.OptIndex, operators.OptSelect,
		"dyn", "or", "orValue", "hasValue", "value", "first", "last", "distance", "nearest":
		return // They pass values on unread.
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

// listFunctions make a list of devices without reading them.
var listFunctions = []string{operators.Add, "slice"}

func buildsMessages(checked *ast.AST) bool {
	return len(ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.StructKind))) > 0
}

// accumulator is the list that map and filter build.
const accumulator = "@result"

// addSizeCharges leaves constants alone, as CEL makes a set of a list only where it sees one.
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

// addProduct is for a function that may go through its other operands once for each part of the first.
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

// chargePattern counts the steps of a regular expression, which a{1000} has many of.
func chargePattern(m *meter, pattern ref.Val) int {
	text, _ := pattern.(types.String)
	bytes := m.chargeSize(pattern)
	steps, _ := types.RegexProgramSize(string(text)) // The call reports a bad one.
	return bytes + steps
}

func lengthOf(value ref.Val) int {
	if sized, ok := value.(traits.Sizer); ok {
		return int(sized.Size().(types.Int))
	}
	return 0
}

func isLiteral(e ast.Expr) bool { return e.Kind() == ast.LiteralKind }

// isConstant is true of a literal, a list of them, and a conversion such as duration("1h"), which CEL checks as it compiles.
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
