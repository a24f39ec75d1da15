package nfd

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// value is something that NFD holds as text. Here it is either known at import, or computed on each node by CEL.
type value struct {
	kind kind
	// code is the CEL, of the type that kind gives.
	code string
	// prefix and suffix are what the text is known to start and end with. For a literal both are the whole text.
	prefix, suffix string
	// sample is set if the text is known to fit in a label wherever the sample does.
	sample string
	// sources names the fields of a loop's variable that the value depends on.
	sources []string
}

type kind int

const (
	kindLiteral kind = iota + 1
	kindText
	// kindDigits is text that is always a whole number.
	kindDigits
	kindInteger
	kindBoolean
)

func literal(text string) value {
	return value{kind: kindLiteral, code: strconv.Quote(text), prefix: text, suffix: text, sample: text}
}

func anyText(code string) value { return value{kind: kindText, code: code} }

// word is text of at most the given length that has only a label's characters, and a letter or digit at each end.
func word(code string, length int) value {
	return value{kind: kindText, code: code, sample: strings.Repeat("0", length)}
}

func digits(code string) value  { return value{kind: kindDigits, code: code, sample: "0000000000"} }
func integer(code string) value { return value{kind: kindInteger, code: code, sample: "0000000000"} }
func boolean(code string) value { return value{kind: kindBoolean, code: code, sample: "false"} }

func (v value) isLiteral() bool { return v.kind == kindLiteral }

// text returns CEL of type string.
func (v value) text() string {
	if v.kind == kindInteger || v.kind == kindBoolean {
		return "string(" + v.code + ")"
	}
	return v.code
}

// receiver returns text in a form that a method can be called on.
func (v value) receiver() string {
	if v.kind == kindText && strings.Contains(v.code, " + ") {
		return "(" + v.code + ")"
	}
	return v.text()
}

// concat joins values into one text.
func concat(values ...value) value {
	var parts []value
	for _, v := range values {
		if last := len(parts) - 1; v.isLiteral() && last >= 0 && parts[last].isLiteral() {
			parts[last] = literal(parts[last].prefix + v.prefix)
		} else if !v.isLiteral() || v.prefix != "" {
			parts = append(parts, v)
		}
	}
	if len(parts) == 0 {
		return literal("")
	}
	joined := parts[0]
	for _, next := range parts[1:] {
		sample := joined.sample + next.sample
		if joined.sample == "" || next.sample == "" {
			sample = ""
		}
		joined = value{
			kind: kindText, code: joined.text() + " + " + next.text(), prefix: joined.prefix, suffix: next.suffix,
			sample: sample, sources: appendNew(joined.sources, next.sources...),
		}
	}
	return joined
}

// mayEqual reports whether two values can be the same text on some node.
func (v value) mayEqual(other value) bool {
	fits := func(has func(string, string) bool, mine, theirs string) bool {
		return !other.isLiteral() && has(mine, theirs) || !v.isLiteral() && has(theirs, mine) || mine == theirs
	}
	return fits(strings.HasPrefix, v.prefix, other.prefix) && fits(strings.HasSuffix, v.suffix, other.suffix)
}

// equals is the condition that two values are the same text.
func (v value) equals(other value) *condition {
	switch {
	case !v.mayEqual(other):
		return never
	case v.code == other.code:
		return always
	case v.isLiteral():
		return oneOf(other.text(), v.code)
	default:
		return oneOf(v.text(), other.text())
	}
}

// fitsLabel is the condition that the value is valid as a label's value.
func (v value) fitsLabel() *condition {
	fits := len(validation.IsValidLabelValue(v.sample)) == 0
	if v.isLiteral() || v.sample != "" && fits {
		return constant(fits)
	}
	return test("labelValue(" + v.text() + ") == " + v.text())
}
