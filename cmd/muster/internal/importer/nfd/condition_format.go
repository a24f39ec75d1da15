package nfd

import (
	"regexp"
	"strconv"
	"strings"
)

// lineWidth is the length past which a condition is broken into lines.
const lineWidth = 100

// style says how to write a condition. The zero style gives the line by which conditions are compared.
type style struct {
	// final asks for CEL, in which a gap is true or false.
	final bool
	// wrap allows line breaks, each followed by indent.
	wrap   bool
	indent string
	// negated is set under an odd number of negations.
	negated bool
}

// cel returns CEL that holds only on nodes where the condition is sure to.
func (c *condition) cel() string { return c.format(style{final: true, wrap: true}) }

// inline is cel on one line.
func (c *condition) inline() string { return c.format(style{final: true}) }

func (c *condition) format(s style) string {
	s.wrap = s.wrap && len(s.indent)+len(c.line) > lineWidth
	if c.line != "" && (!s.final || c.exact() && !s.wrap) {
		return c.line
	}
	switch c.op {
	case opGap:
		return strconv.FormatBool(s.negated)
	case opIn:
		if len(c.values) == 1 {
			return c.code + " == " + c.values[0]
		}
		return c.code + " in [" + s.list(c.values) + "]"
	case opNot:
		return c.parts[0].formatNegated(s)
	case opExists:
		s.indent += "  "
		return c.code + ".exists(" + c.variable + "," + s.space() + c.parts[0].format(s) + ")"
	case opAnd:
		return s.join(c.parts, " &&")
	case opOr:
		return s.join(c.parts, " ||")
	default:
		return c.code
	}
}

// primary matches a test that ! applies to as a whole, such as has(host.usb).
var primary = regexp.MustCompile(`^[^ ]+$`)

func (c *condition) formatNegated(s style) string {
	s.negated = !s.negated
	switch {
	case c.op == opIn && len(c.values) == 1:
		return c.code + " != " + c.values[0]
	case c.op == opExists || c.op == opTest && primary.MatchString(c.code):
		return "!" + c.format(s)
	default:
		s.indent += "  "
		return "!(" + c.format(s) + ")"
	}
}

func (s style) space() string {
	if s.wrap {
		return "\n" + s.indent
	}
	return " "
}

func (s style) join(parts []*condition, separator string) string {
	nested := s
	nested.indent += " "
	texts := make([]string, len(parts))
	for i, part := range parts {
		if part.op == opAnd || part.op == opOr {
			texts[i] = "(" + part.format(nested) + ")"
		} else {
			texts[i] = part.format(s)
		}
	}
	return strings.Join(texts, separator+s.space())
}

// list joins literals, filling each line.
func (s style) list(literals []string) string {
	s.indent += "  "
	var text strings.Builder
	column := lineWidth
	for i, literal := range literals {
		if i > 0 {
			text.WriteString(",")
		}
		if column += len(literal) + 2; s.wrap && column > lineWidth {
			column = len(s.indent) + len(literal)
			text.WriteString(s.space())
		} else if i > 0 {
			text.WriteString(" ")
		}
		text.WriteString(literal)
	}
	return text.String()
}
