package expr

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
)

// Explain returns the devices and faults that make a Bool expression false, with the value that is wrong in each. Of a
// count that is short of devices which the machine never had, it can give only the count.
//
// It follows the expression from the top, into each part whose value is not the one that is needed. Its
// only error is ErrDeferred.
func (p *Program) Explain(in *Input, assumption baseline.Assumption) ([]Finding, error) {
	if !p.ReadsDevices() {
		return nil, nil
	}
	return cached(p, in, cacheKey{assumption: assumption, explained: true}, func() ([]Finding, error) {
		withLost := assumption
		withLost.Lost = baseline.AtBest
		x := &explainer{now: p.newRun(in, assumption), before: p.newRun(in, withLost), programs: map[int64]cel.Program{}}
		x.findOwners()
		findings := x.distinct(x.explain(p.checked.Expr(), true, nil))
		if len(findings) == 0 && x.shortCount != "" {
			findings = []Finding{{Count: x.shortCount}}
		}
		return findings, nil
	})
}

// explainer is the state of one call to Explain. Once its runs pass the cost limit, every part has no value, so it ends soon.
type explainer struct {
	// now evaluates on the machine as it is, and before with its lost devices and links put back.
	now, before *run
	// programs has each part of the expression that has been made ready to run, by its id.
	programs map[int64]cel.Program
	owners   map[proto.Message]Finding
	// shortCount is the size of the last list, outside any loop, that was found too short.
	shortCount string
}

// scope is a variable of a macro, and those of the macros around it.
type scope struct {
	name          string
	value, before ref.Val
	// definition is what cel.bind gave the variable. It is nil for a loop's variable.
	definition ast.Expr
	outer      *scope
}

func (s *scope) with(name string, value ref.Val) *scope {
	return &scope{name: name, value: value, before: value, outer: s}
}

func (s *scope) isInLoop() bool { return s != nil && (s.definition == nil || s.outer.isInLoop()) }

func (s *scope) find(name string) *scope {
	for s != nil && s.name != name {
		s = s.outer
	}
	return s
}

// scopedActivation adds a scope's variables to those of a run.
type scopedActivation struct {
	*activation

	scope  *scope
	before bool
}

func (a scopedActivation) ResolveName(name string) (any, bool) {
	switch found := a.scope.find(name); {
	case found == nil:
		return a.activation.ResolveName(name)
	case a.before:
		return found.before, found.before != nil
	default:
		return found.value, found.value != nil
	}
}

// value returns the value of a part of the expression, or nil if it has none.
func (x *explainer) value(e ast.Expr, s *scope) ref.Val { return x.valueIn(x.now, e, s) }

func (x *explainer) valueIn(r *run, e ast.Expr, s *scope) ref.Val {
	if r.cost++; r.cost > maxCost {
		return nil
	}
	program, planned := x.programs[e.ID()]
	if !planned {
		part := ast.NewCheckedAST(ast.NewAST(e, r.checked.SourceInfo()), r.checked.TypeMap(), r.checked.ReferenceMap())
		r.variables.Pace.spend(planUnits * ast.NodeCount(part))
		program, _ = plan(r.env, part, Bool)
		x.programs[e.ID()] = program
	}
	if program == nil {
		return nil
	}
	value, err := r.evalProgram(program, scopedActivation{&r.variables, s, r == x.before})
	if err != nil {
		return nil
	}
	return value
}

func (x *explainer) is(e ast.Expr, value bool, s *scope) bool {
	return x.value(e, s) == types.Bool(value)
}

// unbind steps into the body of cel.bind, and from a variable that it bound to that variable's definition.
func (x *explainer) unbind(e ast.Expr, s *scope) (ast.Expr, *scope) {
	if m := macroOf(e); m.kind == bindMacro {
		return x.unbind(m.result, &scope{m.variable, x.value(m.over, s), x.valueIn(x.before, m.over, s), m.over, s})
	}
	if bound := s.find(e.AsIdent()); bound != nil && bound.definition != nil {
		return x.unbind(bound.definition, bound.outer)
	}
	return e, s
}

// explain says why a part of the expression does not have the wanted value.
func (x *explainer) explain(e ast.Expr, want bool, s *scope) []Finding {
	e, s = x.unbind(e, s)
	switch m := macroOf(e); {
	case m.kind == allMacro && want, m.kind == existsMacro && !want:
		return x.offenders(m, want, s)
	case m.kind == allMacro, m.kind == existsMacro:
		return x.noneQualifies(m, want, s)
	}
	switch call := e.AsCall(); call.FunctionName() {
	case operators.LogicalNot:
		return x.explain(call.Args()[0], !want, s)
	case operators.Conditional:
		if x.is(call.Args()[0], true, s) {
			return x.explain(call.Args()[1], want, s)
		}
		return x.explain(call.Args()[2], want, s)
	case operators.LogicalAnd, operators.LogicalOr:
		return x.explainOperands(call, want, s)
	}
	if findings, isCount := x.explainCount(e, want, s); isCount {
		return findings
	}
	return x.fieldsRead(e, s)
}

// explainOperands explains && and ||. Where either operand would do, one that is about the device's state is preferred:
// `vendorId != "15b3" || driver != ""` fails for want of a driver.
func (x *explainer) explainOperands(call ast.CallExpr, want bool, s *scope) (findings []Finding) {
	eitherWouldDo := (call.FunctionName() == operators.LogicalOr) == want
	for _, operand := range call.Args() {
		if !x.is(operand, !want, s) {
			continue
		}
		own := x.explain(operand, want, s)
		if eitherWouldDo && len(own) > 0 && !slices.ContainsFunc(own, Finding.isIdentity) {
			return own
		}
		if eitherWouldDo {
			findings = nil // The earlier operands usually only say which machines or devices the last one is for.
		}
		findings = append(findings, own...)
	}
	return findings
}

// offenders explains a macro that needs every element to be right. It names each that is not.
func (x *explainer) offenders(m macro, want bool, s *scope) (findings []Finding) {
	for element := range elementsOf(x.value(m.over, s)) {
		inner := s.with(m.variable, element)
		if !x.is(m.predicate, !want, inner) {
			continue
		}
		own := slices.DeleteFunc(x.explain(m.predicate, want, inner), Finding.isEmpty)
		if slices.ContainsFunc(own, Finding.isState) {
			own = slices.DeleteFunc(own, Finding.isIdentity) // Those only picked the device out.
		}
		if len(own) == 0 {
			own = append(own, x.ownerOf(element))
		}
		findings = append(findings, own...)
	}
	return findings
}
