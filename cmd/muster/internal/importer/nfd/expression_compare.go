package nfd

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/nodemuster/nodemuster/internal/expr"
)

// comparisons has, for each operator that orders values, the CEL operator for each of its bounds.
var comparisons = map[string][]string{
	"Gt": {">"}, "Ge": {">="}, "Lt": {"<"}, "Le": {"<="}, "GtLt": {">", "<"}, "GeLe": {">=", "<="},
}

const wholeNumber = `^[-+]?[0-9]+$`

func (e expression) comparesVersions() bool { return e.Type == "version" }

// order compares two texts as the expression does.
func (e expression) order(a, b string) (int, error) {
	if e.comparesVersions() {
		return expr.CompareVersions(a, b)
	}
	left, leftErr := strconv.Atoi(a)
	right, rightErr := strconv.Atoi(b)
	if leftErr != nil || rightErr != nil {
		return 0, fmt.Errorf("%s takes whole numbers, not %q", e.Op, e.Values)
	}
	return cmp.Compare(left, right), nil
}

func (e expression) checkBounds() error {
	if e.Type != "" && !e.comparesVersions() {
		return fmt.Errorf("%q is not a type", e.Type)
	}
	order, err := e.order(e.Values[0], e.Values[len(e.Values)-1])
	if err == nil && len(e.Values) == 2 && order >= 0 && !e.comparesVersions() {
		return fmt.Errorf("the first value of %s must be less than the second", e.Op)
	}
	return err
}

// comparable is the condition that a value is of the expression's type.
func (e expression) comparable(v value) *condition {
	switch {
	case v.isLiteral():
		_, err := e.order(v.prefix, v.prefix)
		return constant(err == nil)
	case v.kind != kindText:
		return constant(v.kind != kindBoolean)
	case e.comparesVersions():
		return test("isVersion(" + v.code + ")")
	default:
		return matchesPattern(v, wholeNumber)
	}
}

// compare is the condition that a comparable value is within the expression's bounds.
func (e expression) compare(v value) *condition {
	within := always
	for i, operator := range comparisons[e.Op] {
		bound := e.Values[i]
		number, _ := strconv.Atoi(bound)
		switch {
		case v.isLiteral():
			order, _ := e.order(v.prefix, bound)
			within = and(within, constant(satisfies(order, operator)))
		case e.comparesVersions():
			within = and(within, test(fmt.Sprintf("compareVersions(%s, %q) %s 0", v.text(), bound, operator)))
		case v.kind == kindInteger:
			within = and(within, test(fmt.Sprintf("%s %s %d", v.code, operator, number)))
		default:
			within = and(within, test(fmt.Sprintf("int(%s) %s %d", v.code, operator, number)))
		}
	}
	return within
}

// satisfies reports whether the result of a comparison is one that an operator such as >= accepts.
func satisfies(order int, operator string) bool {
	return strings.Contains(operator, []string{"<", "=", ">"}[order+1])
}
