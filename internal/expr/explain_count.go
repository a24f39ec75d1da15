package expr

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// comparisons says for each operator whether it holds when the left side is less than, equal to and greater than the right.
var comparisons = map[string][3]bool{
	operators.Less: {true, false, false}, operators.LessEquals: {true, true, false},
	operators.Equals: {false, true, false}, operators.NotEquals: {true, false, true},
	operators.GreaterEquals: {false, true, true}, operators.Greater: {false, false, true},
}

// explainCount explains a comparison of a list's size with a number. It returns false for any other expression.
func (x *explainer) explainCount(e ast.Expr, want bool, s *scope) (findings []Finding, isCount bool) {
	holds, isComparison := comparisons[e.AsCall().FunctionName()]
	if !isComparison {
		return nil, false
	}
	for i, side := range e.AsCall().Args() {
		side, itsScope := x.unbind(side, s)
		list := sizedList(side)
		size, isSize := x.value(side, itsScope).(types.Int)
		bound, isBound := x.value(e.AsCall().Args()[1-i], s).(types.Int)
		if list == nil || !isSize || !isBound {
			continue
		}
		wouldDo := func(size types.Int) bool { return holds[1+cmp.Compare(size, bound)*(1-2*i)] == want }
		if wouldDo(max(size+1, bound)) || wouldDo(max(size, bound)+1) {
			if !s.isInLoop() {
				x.shortCount = fmt.Sprintf("%d, against %d", size, bound)
			}
			return x.tooFew(list, x.rejected(list, itsScope), x.lostFrom(list, itsScope), itsScope), true
		}
		if !isCount {
			findings, isCount = x.tooMany(list, wouldDo(0) && !wouldDo(1), itsScope), true
		}
	}
	return findings, isCount
}

// tooMany names the elements of a list that is too long. Unless it should be empty, it names only those that are there
// for something being wrong with them, since nobody can say which of nine healthy GPUs is one too many.
func (x *explainer) tooMany(list ast.Expr, shouldBeEmpty bool, s *scope) (findings []Finding) {
	list, s = x.unbind(list, s)
	if m := macroOf(list); m.kind == listMacro && m.predicate != nil {
		findings = x.offenders(m, false, s)
	} else {
		for element := range elementsOf(x.value(list, s)) {
			findings = append(findings, x.ownerOf(element))
		}
	}
	return slices.DeleteFunc(findings, func(f Finding) bool { return !shouldBeEmpty && !f.isWrongInItself() })
}

// noneQualifies explains a macro that needs one element to be right.
func (x *explainer) noneQualifies(m macro, want bool, s *scope) []Finding {
	var lost []Finding
	for element := range elementsOf(x.valueIn(x.before, m.over, s)) {
		if found, wasLost := x.lost(element); wasLost && x.valueIn(x.before, m.predicate, s.with(m.variable, element)) == types.Bool(want) {
			lost = append(lost, found)
		}
	}
	findings := x.likeliest(slices.Concat(lost, x.nearMisses(m, want, s), x.rejected(m.over, s)))
	if len(findings) == 0 {
		return x.emptyField(m.over, s)
	}
	return findings
}

// tooFew explains a list that is too short, from the elements that were kept out of it and those that have been lost.
func (x *explainer) tooFew(list ast.Expr, rejected, lost []Finding, s *scope) []Finding {
	// A device is a likely member if it is of a member's model, or has been better than it is now.
	var models []string
	for element := range elementsOf(x.value(list, s)) {
		if device := x.ownerOf(element).Device; device != nil && !slices.Contains(models, machine.Model(device)) {
			models = append(models, machine.Model(device))
		}
	}
	rejected = slices.DeleteFunc(rejected, func(f Finding) bool {
		return len(models) > 0 && !slices.Contains(models, machine.Model(f.Device)) && x.likelihood(f) < hasBeenBetter
	})
	findings := x.likeliest(append(lost, rejected...))
	if len(findings) == 0 {
		return x.emptyField(list, s)
	}
	return findings
}

// emptyField explains a list that has no element to blame. If it is a device's own, such as its ports, then that device
// lacks them. Otherwise the result names nothing, and marks any element around it as one that was never meant to count.
func (x *explainer) emptyField(list ast.Expr, s *scope) []Finding {
	list, s = x.unbind(list, s)
	if m := macroOf(list); m.kind == listMacro {
		return x.emptyField(m.over, s)
	}
	if value := x.value(list, s); list.Kind() == ast.SelectKind && value != nil && lengthOf(value) == 0 {
		return x.fieldsRead(list, s)
	}
	return []Finding{{}}
}

// rejected returns the elements that the filters on the way to a list turned down for their state.
func (x *explainer) rejected(list ast.Expr, s *scope) (findings []Finding) {
	list, s = x.unbind(list, s)
	m := macroOf(list)
	if m.kind != listMacro {
		if slices.Contains([]string{operators.Add, "flatten", "distinct"}, list.AsCall().FunctionName()) {
			for _, operand := range operandsOf(list.AsCall()) {
				findings = append(findings, x.rejected(operand, s)...)
			}
		}
		return findings
	}
	if m.predicate != nil {
		findings = x.nearMisses(m, true, s)
	}
	if m.result.Kind() == ast.ComprehensionKind {
		for element := range elementsOf(x.value(m.over, s)) {
			if inner := s.with(m.variable, element); m.predicate == nil || x.is(m.predicate, true, inner) {
				findings = append(findings, x.rejected(m.result, inner)...)
			}
		}
	}
	return append(findings, x.rejected(m.over, s)...)
}

// nearMisses returns the elements that fail a predicate only for their state. One that fails for its ids or its kind was
// never meant to count.
func (x *explainer) nearMisses(m macro, want bool, s *scope) (findings []Finding) {
	for element := range elementsOf(x.value(m.over, s)) {
		if inner := s.with(m.variable, element); x.is(m.predicate, !want, inner) {
			if own := x.explain(m.predicate, want, inner); !slices.ContainsFunc(own, Finding.isIdentity) {
				findings = append(findings, own...)
			}
		}
	}
	return findings
}

// lostFrom returns the lost devices and links that would be in a list.
func (x *explainer) lostFrom(list ast.Expr, s *scope) (findings []Finding) {
	for element := range elementsOf(x.valueIn(x.before, list, s)) {
		if found, wasLost := x.lost(element); wasLost {
			findings = append(findings, found)
		}
	}
	return findings
}

func (x *explainer) lost(element ref.Val) (Finding, bool) {
	message, _ := element.Value().(proto.Message)
	found := x.owners[message]
	return found, found.Gone
}

// elementsOf yields the elements of a list. It yields none for any other value, or for nil.
func elementsOf(value ref.Val) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		list, isList := value.(traits.Lister)
		if !isList {
			return
		}
		for each := list.Iterator(); each.HasNext() == types.True; {
			if !yield(each.Next()) {
				return
			}
		}
	}
}
