package expr

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// macroKind is the macro that CEL expanded into a comprehension.
type macroKind uint8

const (
	notAMacro macroKind = iota
	allMacro
	existsMacro
	// listMacro is filter or map.
	listMacro
	bindMacro
)

// macro has the parts of a macro as they were written.
type macro struct {
	kind     macroKind
	variable string
	// over is the list that the macro runs over, or the value that cel.bind binds.
	over ast.Expr
	// predicate is nil for a map that keeps every element. result is each element of a new list, or the body of cel.bind.
	predicate, result ast.Expr
}

// macroOf recognises a macro by the step of its loop.
func macroOf(e ast.Expr) macro {
	if e.Kind() != ast.ComprehensionKind {
		return macro{}
	}
	loop := e.AsComprehension()
	if loop.AccuVar() != accumulator {
		return macro{kind: bindMacro, variable: loop.AccuVar(), over: loop.AccuInit(), result: loop.Result()}
	}
	m, step := macro{variable: loop.IterVar(), over: loop.IterRange()}, loop.LoopStep().AsCall()
	if step.FunctionName() == operators.Conditional {
		m.predicate, step = step.Args()[0], step.Args()[1].AsCall()
	}
	switch step.FunctionName() {
	case operators.LogicalAnd:
		m.kind, m.predicate = allMacro, step.Args()[1]
	case operators.LogicalOr:
		m.kind, m.predicate = existsMacro, step.Args()[1]
	case operators.Add:
		if added := step.Args()[1].AsList().Elements(); len(added) == 1 {
			m.kind, m.result = listMacro, added[0]
		}
	}
	return m
}

// sizedList returns the x of size(x) or x.size(), or nil.
func sizedList(e ast.Expr) ast.Expr {
	if call := e.AsCall(); call.FunctionName() == "size" {
		return operandsOf(call)[0]
	}
	return nil
}

// operandsOf returns a call's arguments, after its target if it has one.
func operandsOf(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}
