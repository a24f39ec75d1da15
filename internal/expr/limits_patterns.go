package expr

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// limitPatterns refuses an expression whose regular expressions would take long to compile. CEL's own limit on a pattern
// compiles it to find its size, which takes hundreds of megabytes for a long group with {1000} after it.
// It returns their total size.
func limitPatterns(parsed *ast.AST) (total int, err error) {
	ast.PreOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if call := e.AsCall(); err == nil && call.FunctionName() == "matches" && len(call.Args()) > 0 {
			if total += literalPatternSize(call.Args()[len(call.Args())-1]); total > maxPatternSize {
				err = fmt.Errorf("%s: the regular expressions are too large; the limit is %d steps, with each repetition written out", positionOf(parsed, e), maxPatternSize)
			}
		}
	}))
	return total, err
}

// literalPatternSize also looks inside calls, because CEL compiles string("a") ahead of time too.
func literalPatternSize(e ast.Expr) int {
	for len(e.AsCall().Args()) == 1 {
		e = e.AsCall().Args()[0]
	}
	switch literal := e.AsLiteral().(type) {
	case types.String:
		return patternSize(string(literal))
	case types.Bytes:
		return patternSize(string(literal))
	default:
		return 0
	}
}

// wideRange matches a range of characters that ends outside ASCII.
var wideRange = regexp.MustCompile(`-(\\x\{|[^\x00-\x7f])`)

// patternSize returns about how many steps a regular expression would compile to, without compiling it. What is slow
// even to parse counts for more: a Unicode class, and a wide range, which (?i) goes through one character at a time.
func patternSize(pattern string) int {
	if len(pattern) > maxPatternSize {
		return len(pattern)
	}
	size := 200 * (strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`))
	if strings.Contains(pattern, "(?") {
		size += 4000 * len(wideRange.FindAllStringIndex(pattern, -1))
	}
	if size > maxPatternSize {
		return size
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return size // CEL reports an invalid pattern.
	}
	return size + stepsOf(parsed)
}

func stepsOf(pattern *syntax.Regexp) int {
	steps := 1
	if pattern.Op == syntax.OpLiteral {
		steps = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		steps += stepsOf(part)
	}
	return steps * max(1, pattern.Min, pattern.Max)
}
