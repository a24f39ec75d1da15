package nfd

import (
	"errors"
	"slices"
	"text/template/parse"
)

func (x *expansion) runRange(node *parse.RangeNode) error {
	over, err := x.pipeline(node.Pipe)
	if err != nil {
		return err
	}
	if !over.isList || node.ElseList != nil || node.Pipe.IsAssign {
		return unsupported(node.Pipe)
	}
	for _, each := range over.items {
		if each.loop != nil && x.scope.loop != nil {
			return errors.New("it has a range within a range")
		}
		err := x.runBlock(node.List, each.loop, each.when, func() {
			x.bind(".", operand{item: &each})
			// An index, which comes before the item's own variable, is bound to nothing that can be used.
			for i, variable := range slices.Backward(node.Pipe.Decl) {
				if x.bind(variable.Ident[0], operand{}); i == len(node.Pipe.Decl)-1 {
					x.bind(variable.Ident[0], operand{item: &each})
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *expansion) runIf(node *parse.IfNode) error {
	result, err := x.pipeline(node.Pipe)
	if err != nil {
		return err
	}
	holds, known := result.truth()
	if !known || len(node.Pipe.Decl) > 0 {
		return unsupported(node.Pipe)
	}
	switch holds = holds.given(x.scope.when); holds {
	case always:
		return x.runBlock(node.List, nil, always, func() {})
	case never:
		return x.runBlock(node.ElseList, nil, always, func() {})
	}
	// Only one branch runs, so the second starts where the first did.
	endedBefore := x.lineEnded || len(x.line) > 0
	if err := x.runBlock(node.List, nil, holds, func() {}); err != nil {
		return err
	}
	endedAfter := x.lineEnded
	x.lineEnded = endedBefore
	err = x.runBlock(node.ElseList, nil, not(holds), func() {})
	x.lineEnded = x.lineEnded || endedAfter
	return err
}

// runBlock runs a part of the template where a condition holds, or for each entry of a loop that meets it.
func (x *expansion) runBlock(body *parse.ListNode, each *loop, when *condition, bind func()) error {
	outer := x.scope
	defer func() { x.scope = outer }()
	if each == nil {
		when = when.given(outer.when)
	}
	if when == never || body == nil {
		return nil
	}
	if bind(); each == nil && when == always {
		return x.run(body)
	}
	// A block that may not run, or may run many times, must consist of whole lines.
	if err := x.endLine(); err != nil {
		return err
	}
	endedBefore := x.lineEnded
	if each != nil {
		x.scope.loop = each
	}
	if x.scope.loop != nil {
		x.scope.filter = and(outer.filter, when)
	} else {
		x.scope.when = and(outer.when, when)
	}
	if err := errors.Join(x.run(body), x.endLine()); err != nil {
		return err
	}
	if each != nil && x.lineEnded {
		// The next round must not continue this round's last line.
		again := *x
		again.entries = nil
		if err := again.run(body); err != nil {
			return err
		}
	}
	x.lineEnded = x.lineEnded || endedBefore
	return nil
}
