package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// These are the functions whose result has a type that depends on their operands' types.
var (
	wrappingFunctions  = []string{"of", "ofNonZeroValue", "type"}
	typeKeepingMethods = []string{
		"slice", "distinct", "reverse", "flatten", "sort", "@sortByAssociatedKeys", "first", "last", "or", "orValue", "value", "unwrap", "unwrapOpt",
	}
	typeKeepingOperators = []string{operators.Add, operators.Conditional, operators.Index, operators.OptIndex, operators.OptSelect}
)

// dynamicFunctions may give a dyn whatever their operands are.
var dynamicFunctions = []string{"dyn", "math.@min", "math.@max"}

// typeBound is what the syntax alone says about a value's type.
type typeBound struct {
	// size is about how many lists, maps and optionals the type is made of.
	size int
	// dynamic is set if the type may be dyn, or contain it. open is set if part of it may be left to be inferred from
	// later uses, as that of [] is.
	dynamic, open bool
}

// unify returns the bound on a value that may be either of two.
func (a typeBound) unify(b typeBound) typeBound {
	size := max(a.size, b.size)
	if a.open || b.open {
		size = max(size, a.size+b.size-1)
	}
	return typeBound{size, a.dynamic || b.dynamic, a.open || b.open}
}

func (a typeBound) grownBy(levels int) typeBound {
	a.size = max(0, a.size+levels)
	return a
}

// typeLimiter bounds the type of each part of a parsed expression.
type typeLimiter struct {
	variables map[string]typeBound
	nextID    int64
	// tooLarge is the first part whose type passes the limit, or nil.
	tooLarge ast.Expr
}

// limitTypes refuses an expression that would take long to type-check. CEL's checker cannot be interrupted, and its own
// limits apply to the syntax, or only after it has finished. Each step takes time that is quadratic in the size of a
// type, and each {x: x} doubles that size.
func limitTypes(parsed *ast.AST) error {
	l := &typeLimiter{variables: map[string]typeBound{"object": {dynamic: true}, ".object": {dynamic: true}}, nextID: ast.MaxID(parsed)}
	if l.bound(parsed.Expr()); l.tooLarge != nil {
		return fmt.Errorf("%s: lists, maps and optionals are nested too deeply; the limit is %d in the type of one value", positionOf(parsed, l.tooLarge), maxTypeSize)
	}
	return nil
}

func (l *typeLimiter) bound(e ast.Expr) (b typeBound) {
	if l.tooLarge != nil {
		return b
	}
	switch e.Kind() {
	case ast.IdentKind:
		b = l.variables[e.AsIdent()]
	case ast.SelectKind:
		b = l.bound(e.AsSelect().Operand()).grownBy(-1)
	case ast.ListKind:
		b = l.elements(e.AsList().Elements()).grownBy(1)
	case ast.MapKind:
		var keys, values []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			keys, values = append(keys, entry.AsMapEntry().Key()), append(values, entry.AsMapEntry().Value())
		}
		key, value := l.elements(keys), l.elements(values)
		b = key.unify(value)
		b.size = 1 + key.size + value.size
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			l.bound(field.AsStructField().Value())
		}
		b.dynamic = true
	case ast.CallKind:
		b = l.call(e.AsCall())
	case ast.ComprehensionKind:
		b = l.macro(macroOf(e))
	default:
	}
	if b.size > maxTypeSize && l.tooLarge == nil {
		l.tooLarge = e
	}
	return b
}

// elements bounds the type that the elements of a literal have in common, which is dyn if they differ.
func (l *typeLimiter) elements(all []ast.Expr) typeBound {
	common := typeBound{dynamic: len(all) > 1, open: len(all) == 0}
	for _, e := range all {
		common = common.unify(l.bound(e))
	}
	return common
}

func (l *typeLimiter) call(call ast.CallExpr) typeBound {
	var all typeBound
	name, closed := strings.TrimPrefix(call.FunctionName(), "optional."), 0
	for _, operand := range operandsOf(call) {
		b := l.bound(operand)
		if all = all.unify(b); !b.open {
			closed++
		}
	}
	switch {
	case slices.Contains(wrappingFunctions, name):
		return all.grownBy(1)
	case slices.Contains(typeKeepingMethods, name):
		all.open = all.open || all.dynamic // The checker learns nothing about the elements from a dyn.
		if name == "value" {
			return all.grownBy(-1)
		}
		return all
	case name == operators.Conditional && closed == 2 && !all.dynamic:
		all.open = false // The other branch says what is in the [].
		return all
	case slices.Contains(typeKeepingOperators, name):
		return all
	default:
		return typeBound{dynamic: all.dynamic || slices.Contains(dynamicFunctions, name), open: name == "none"}
	}
}

func (l *typeLimiter) macro(m macro) typeBound {
	variable := l.bound(m.over)
	if variable.open {
		// The uses of such a variable could grow its type without limit, so it becomes dyn, as it would with no uses.
		factory := ast.NewExprFactory()
		inner := factory.NewUnspecifiedExpr(l.nextID)
		inner.SetKindCase(m.over)
		m.over.SetKindCase(factory.NewCall(m.over.ID(), "dyn", inner))
		l.nextID, variable = l.nextID+1, typeBound{dynamic: true}
	}
	if m.kind != bindMacro {
		variable = variable.grownBy(-1)
	}
	outer := l.variables[m.variable]
	defer func() { l.variables[m.variable] = outer }()
	l.variables[m.variable] = variable
	if m.predicate != nil {
		l.bound(m.predicate)
	}
	switch m.kind {
	case bindMacro:
		return l.bound(m.result)
	case listMacro:
		return l.bound(m.result).grownBy(1)
	default:
		return typeBound{}
	}
}
