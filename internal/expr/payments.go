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

// payments says which parts of an expression the meter sees, by id. A usual one has none.
type payments map[int64]payment

func paymentsOf(checked *ast.AST, result Result) payments {
	p := payments{}
	ast.PreOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			p.addCall(checked, e.ID(), e.AsCall())
		case ast.StructKind:
			for _, field := range e.AsStruct().Fields() {
				p.addWeighed(checked, field.AsStructField().Value())
			}
		default:
		}
	}))
	if result == JSON {
		p.addWeighed(checked, checked.Expr())
	}
	return p
}

func (p payments) decorate(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	pay := p[step.ID()]
	if pay == nil {
		return step, nil
	}
	if attribute, ok := step.(interpreter.InterpretableAttribute); ok {
		return paidAttribute{attribute, pay}, nil
	}
	return paidStep{step, pay}, nil
}

// addCall takes a function that it does not name to read each operand once.
func (p payments) addCall(checked *ast.AST, id int64, call ast.CallExpr) {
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
			p[e.ID()] = func(m *meter, list ref.Val) { m.spend(valueBytes * lengthOf(list)) }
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
		p[operands[0].ID()] = func(m *meter, list ref.Val) { m.spend(m.weigh(list) * lengthOf(list)) }
		return
	case "replace", "join", "indexOf", "lastIndexOf", "sets.contains", "sets.equivalent", "sets.intersects":
		p.addProduct(id, operands, (*meter).weigh)
		return
	case "matches":
		p.addProduct(id, operands, weighPattern)
		return
	}
	p.addWeighed(checked, operands...)
}

// listFunctions make a list of devices without reading them.
var listFunctions = []string{operators.Add, "slice"}

func buildsMessages(checked *ast.AST) bool {
	return len(ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.StructKind))) > 0
}

// accumulator is the list that map and filter build.
const accumulator = "@result"

// addWeighed leaves constants alone, as CEL makes a set of a list only where it sees one.
func (p payments) addWeighed(checked *ast.AST, operands ...ast.Expr) {
	for _, e := range operands {
		switch checked.GetType(e.ID()).Kind() {
		case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind:
		default:
			if !isConstant(e) {
				p[e.ID()] = func(m *meter, value ref.Val) { m.weigh(value) }
			}
		}
	}
}

// addProduct is for a function that may go through its other operands once for each part of the first.
func (p payments) addProduct(call int64, operands []ast.Expr, weigh func(*meter, ref.Val) int) {
	literals := 0
	for _, other := range operands[1:] {
		if isLiteral(other) {
			literals += max(0, weigh(&meter{}, other.AsLiteral())-valueBytes)
		} else {
			p[other.ID()] = func(m *meter, value ref.Val) { m.spend(weigh(m, value) * m.lengths[call]) }
		}
	}
	p[operands[0].ID()] = func(m *meter, value ref.Val) {
		m.weigh(value)
		m.spend(lengthOf(value) * literals)
		if m.lengths == nil {
			m.lengths = map[int64]int{}
		}
		m.lengths[call] = lengthOf(value)
	}
}

// weighPattern counts the steps of a regular expression, which a{1000} has many of.
func weighPattern(m *meter, pattern ref.Val) int {
	text, _ := pattern.(types.String)
	bytes := m.weigh(pattern)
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
