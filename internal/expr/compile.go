// Package expr compiles and runs the CEL expressions in policies and queries. Each expression is type-checked and
// compiled once, and each run is limited in time and memory.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// Result is the type that an expression must give.
type Result int

// The types of result.
const (
	Bool Result = iota + 1
	String
	// Labels is a map of strings to strings.
	Labels
	// JSON is any value that JSON can hold.
	JSON
)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	env     *cel.Env
	checked *ast.AST
	program cel.Program
	// hiding returns the form of the program for a machine with fields that cannot be seen. Most fleets never need it.
	hiding  func() (cel.Program, error)
	reads   reads
	results resultCache
}

// Compile parses and type-checks an expression. A syntax or type error starts with its position, as line:column.
func Compile(source string, scope Scope, result Result) (*Program, error) {
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("the expression is %d bytes long; the limit is %d", len(source), MaxSourceBytes)
	}
	env, err := scope.env()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstError(issues)
	}
	if err := checkTypeGrowth(parsed.NativeRep()); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstError(issues)
	}
	if err := checkResult(checked.OutputType(), result); err != nil {
		return nil, err
	}
	p := &Program{env: env, checked: checked.NativeRep(), reads: readsOf(checked.NativeRep())}
	p.reads.addresses = p.reads.addresses || result == JSON
	p.hiding = sync.OnceValues(func() (cel.Program, error) { return plan(env, withHiddenFields(p.checked), result) })
	if p.program, err = plan(env, p.checked, result); err != nil {
		return nil, err
	}
	return p, nil
}

// plan makes a checked expression ready to run, within the limits.
func plan(env *cel.Env, checked *ast.AST, result Result) (cel.Program, error) {
	return env.PlanProgram(checked, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost), cel.CostTrackerOptions(functionCosts...),
		cel.CustomDecoratorV2(chargesFor(checked, result).decorate))
}

func firstError(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	return fmt.Errorf("%d:%d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, message)
}

func isNotString(t *cel.Type) bool { return t.Kind() != types.StringKind && t.Kind() != types.DynKind }

func checkResult(got *cel.Type, wanted Result) error {
	switch {
	case got.Kind() == types.DynKind:
	case wanted == Bool && got.Kind() != types.BoolKind:
		return errors.New("1:1: the expression must give a bool, not " + got.String())
	case wanted == Labels && (got.Kind() != types.MapKind || slices.ContainsFunc(got.Parameters(), isNotString)):
		return errors.New("1:1: the expression must give a map of strings to strings, not " + got.String())
	case wanted == String && got.Kind() != types.StringKind:
		return errors.New("1:1: the expression must give a string, not " + got.String() + "; wrap it in string()")
	}
	return nil
}
