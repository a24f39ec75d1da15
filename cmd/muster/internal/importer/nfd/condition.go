package nfd

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/expr"
)

// condition is a boolean formula about a node. The functions that build one simplify it, and never change their
// arguments.
type condition struct {
	op operator
	// code is the CEL of a test, the subject of opIn, or the list of opExists.
	code string
	// values are the CEL literals of opIn.
	values []string
	// variable is the one that opExists binds.
	variable string
	parts    []*condition
	// gaps describes each part that cannot be expressed. The condition is exact if there is none.
	gaps []string
	// line is the formula on one line.
	line string
}

type operator int

const (
	opTest operator = iota + 1
	opIn
	opNot
	opAnd
	opOr
	opExists
	// opGap stands for something that cannot be expressed. It is written as whichever of true and false makes the whole
	// formula hold on fewer nodes.
	opGap
)

var always, never = test("true"), test("false")

// finish fills in what follows from a condition's parts. Back-references can double a formula with every rule, so one
// that is far too long to use is given up at once.
func finish(c condition) *condition {
	for _, part := range c.parts {
		c.gaps = appendNew(c.gaps, part.gaps...)
	}
	if c.line = c.format(style{}); len(c.line) > 4*expr.MaxSourceBytes {
		return tooLong
	}
	return &c
}

var tooLong = gap("its CEL would be longer than %d bytes", expr.MaxSourceBytes)

// test is a CEL expression that binds more tightly than &&.
func test(code string) *condition { return &condition{op: opTest, code: code, line: code} }

func gap(format string, args ...any) *condition { return gapOf([]string{fmt.Sprintf(format, args...)}) }

// gapOf is one gap with several causes. Its line is a digest of them, so that different gaps are not taken to be equal.
func gapOf(causes []string) *condition {
	return &condition{op: opGap, gaps: causes, line: fmt.Sprintf("?%x", sha256.Sum224([]byte(strings.Join(causes, "\n"))))[:9]}
}

func constant(holds bool) *condition {
	if holds {
		return always
	}
	return never
}

func oneOf(subject string, literals ...string) *condition {
	if len(literals) == 0 {
		return never
	}
	return finish(condition{op: opIn, code: subject, values: appendNew(nil, literals...)})
}

func not(c *condition) *condition {
	switch {
	case c == always || c == never:
		return constant(c == never)
	case c.op == opNot:
		return c.parts[0]
	case c.op == opGap:
		return c
	default:
		return finish(condition{op: opNot, parts: []*condition{c}})
	}
}

func exists(list, variable string, body *condition) *condition {
	switch {
	case body == never || body.op == opGap:
		return body
	case body == always:
		return test("size(" + list + ") > 0")
	default:
		return finish(condition{op: opExists, code: list, variable: variable, parts: []*condition{body}})
	}
}

func (c *condition) exact() bool { return len(c.gaps) == 0 }

func (c *condition) equals(other *condition) bool { return c.line == other.line }

// operands returns the parts of a condition that has the given operator, and otherwise the condition itself.
func (c *condition) operands(op operator) []*condition {
	if c.op == op {
		return c.parts
	}
	return []*condition{c}
}

// appendNew adds the texts that a list lacks, without changing its array.
func appendNew(list []string, more ...string) []string {
	list = slices.Clip(list)
	for _, each := range more {
		if !slices.Contains(list, each) {
			list = append(list, each)
		}
	}
	return list
}
