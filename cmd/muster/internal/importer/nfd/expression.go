package nfd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

const doesNotExist = "DoesNotExist"

// outcome is what NFD makes of a test. Where it fails, as on comparing a word with a number, NFD drops the whole rule.
// The two conditions never hold together.
type outcome struct{ matches, fails *condition }

// check says why NFD could not evaluate the expression.
func (e expression) check() error {
	wanted := len(comparisons[e.Op])
	switch {
	case e.Op == "In" || e.Op == "NotIn" || e.Op == "InRegexp":
		wanted = max(len(e.Values), 1)
	case wanted == 0 && !slices.Contains([]string{"Exists", doesNotExist, "IsTrue", "IsFalse"}, e.Op):
		return fmt.Errorf("%q is not an operator", e.Op)
	}
	if len(e.Values) != wanted {
		return fmt.Errorf("%s cannot take %d values", e.Op, len(e.Values))
	}
	if e.Op == "InRegexp" {
		var faults []error
		for _, pattern := range e.Values {
			_, err := regexp.Compile(pattern)
			faults = append(faults, err)
		}
		return errors.Join(faults...)
	}
	if comparisons[e.Op] != nil {
		return e.checkBounds()
	}
	return nil
}

// on applies the expression to an element.
func (e expression) on(target element) outcome {
	if err := e.check(); err != nil {
		invalid := gap("NFD cannot evaluate it either: %v", err)
		return outcome{invalid, invalid}
	}
	switch {
	case e.Op == "Exists":
		return outcome{target.present(), never}
	case e.Op == doesNotExist:
		return outcome{not(target.present()), never}
	case comparisons[e.Op] == nil:
		return outcome{target.holds(e.matches), never}
	default:
		return outcome{
			target.holds(func(v value) *condition { return and(e.comparable(v), e.compare(v)) }),
			target.holds(func(v value) *condition { return not(e.comparable(v)) }),
		}
	}
}

func (e expression) matches(v value) *condition {
	switch e.Op {
	case "In":
		return isIn(v, e.Values...)
	case "NotIn":
		return not(isIn(v, e.Values...))
	case "IsTrue":
		return isIn(v, "true")
	case "IsFalse":
		return isIn(v, "false")
	default:
		matches := never
		for _, pattern := range e.Values {
			matches = or(matches, matchesPattern(v, pattern))
		}
		return matches
	}
}

func isIn(v value, texts ...string) *condition {
	switch v.kind {
	case kindLiteral:
		return constant(slices.Contains(texts, v.prefix))
	case kindBoolean:
		return or(and(test(v.code), constant(slices.Contains(texts, "true"))), and(not(test(v.code)), constant(slices.Contains(texts, "false"))))
	default:
	}
	var literals []string
	for _, text := range texts {
		if v.kind != kindInteger {
			literals = append(literals, strconv.Quote(text))
		} else if number, err := strconv.Atoi(text); err == nil && strconv.Itoa(number) == text {
			literals = append(literals, text)
		}
	}
	return oneOf(v.code, literals...)
}

var plainPrefix = regexp.MustCompile(`^\^(\w+)(\.\*)?$`)

func matchesPattern(v value, pattern string) *condition {
	if v.isLiteral() {
		return constant(regexp.MustCompile(pattern).MatchString(v.prefix))
	}
	if prefix := plainPrefix.FindStringSubmatch(pattern); prefix != nil {
		return test(v.receiver() + ".startsWith(" + strconv.Quote(prefix[1]) + ")")
	}
	return test(v.receiver() + ".matches(" + strconv.Quote(pattern) + ")")
}
