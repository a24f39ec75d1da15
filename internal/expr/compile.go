// Package expr compiles and runs the CEL expressions in policies and queries. Each expression is type-checked and
// compiled once, and each run is limited in time and memory.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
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
	result  Result
	size    int
	// hidingProgram is the form for a machine with fields that cannot be seen. Most fleets never need it.
	hidingProgram atomic.Pointer[cel.Program]
	blankTracker  *cost.Tracker
	reads         reads
	results       resultCache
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
	parsed, issues := env.ParseSource(unquoted{common.NewTextSource(source)})
	if issues.Err() != nil {
		return nil, firstError(issues)
	}
	size, err := checkLimits(parsed.NativeRep())
	if err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstError(issues)
	}
	if err := checkResult(checked.OutputType(), result); err != nil {
		return nil, err
	}
	p := &Program{env: env, checked: checked.NativeRep(), result: result, size: size, reads: readsOf(checked.NativeRep())}
	p.reads.addresses = p.reads.addresses || result == JSON
	if p.blankTracker, err = sharedTracker(); err != nil {
		return nil, err
	}
	if p.program, err = plan(env, p.checked, result); err != nil {
		return nil, err
	}
	return p, nil
}

// hiding returns hidingProgram. Two goroutines may both plan it, so that neither waits for the other.
func (p *Program) hiding() (cel.Program, error) {
	if known := p.hidingProgram.Load(); known != nil {
		return *known, nil
	}
	program, err := plan(p.env, withHiddenFields(p.checked), p.result)
	if err == nil {
		p.hidingProgram.Store(&program)
	}
	return program, err
}

// plan makes a checked expression ready to run, within the limits.
func plan(env *cel.Env, checked *ast.AST, result Result) (cel.Program, error) {
	return env.PlanProgram(checked, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost), cel.CostTrackerOptions(functionCosts...),
		cel.CustomDecoratorV2(chargesFor(checked, result).decorate))
}

// unquoted is a source that CEL's messages do not quote. CEL takes half a second to point into a long line a hundred times.
type unquoted struct{ common.Source }

func (unquoted) Snippet(int) (string, bool) { return "", false }

func firstError(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	return fmt.Errorf("%d:%d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, message)
}

func positionOf(parsed *ast.AST, e ast.Expr) string {
	at := parsed.SourceInfo().GetStartLocation(e.ID())
	return fmt.Sprintf("%d:%d", max(at.Line(), 1), max(at.Column(), 0)+1)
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
