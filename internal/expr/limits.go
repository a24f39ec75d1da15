package expr

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/common/ast"
)

// The limits on an expression. When a pool's expression runs for each device, maxCost and maxHandledBytes apply to all
// of a node's devices together.
const (
	MaxSourceBytes = 4096
	// maxNodes counts the names, literals and operators, with the macros written out.
	maxNodes = 2000
	// maxTypeSize is how many lists, maps and optionals the type of any one value may be made of.
	maxTypeSize = 10
	// maxPatternSize is in the units of patternSize.
	maxPatternSize = 10_000
	// maxCost is in CEL's units, about one for each step.
	maxCost         = 250_000
	maxHandledBytes = 16 << 20
)

// ErrTooCostly is wrapped by the error of a run that passes a limit.
var ErrTooCostly = errors.New("the expression passed its cost limit")

var (
	errTooManySteps = fmt.Errorf("%w of %d", ErrTooCostly, maxCost)
	errTooMuchData  = fmt.Errorf("%w of %d MiB of text and lists handled", ErrTooCostly, maxHandledBytes>>20)
)

// These estimate the memory that a Program takes.
const (
	programBytes     = 5000
	nodeBytes        = 270
	patternStepBytes = 64
)

// checkLimits refuses a parsed expression that would take long to compile. Otherwise it returns the Program's Size.
func checkLimits(parsed *ast.AST) (size int, err error) {
	nodes := ast.NodeCount(parsed)
	if err := limitTypes(parsed); err != nil {
		return 0, err
	}
	if nodes > maxNodes {
		return 0, fmt.Errorf("the expression has %d names, literals and operators, with its macros written out; the limit is %d", nodes, maxNodes)
	}
	steps, err := limitPatterns(parsed)
	return programBytes + nodes*nodeBytes + steps*patternStepBytes, err
}

// Size returns about how many bytes of memory the Program takes.
func (p *Program) Size() int { return p.size }
