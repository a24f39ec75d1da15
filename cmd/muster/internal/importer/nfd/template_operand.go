package nfd

import (
	"errors"
	"fmt"
	"strings"
	"text/template/parse"
)

// operand is what a part of a template's action gives. At most one of its kinds is set.
type operand struct {
	// value is text, or a number if isNumber is set.
	value    *value
	isNumber bool
	holds    *condition
	item     *item
	items    []item
	isList   bool
}

func (o operand) truth() (holds *condition, known bool) {
	switch {
	case o.isList:
		holds = never
		for _, each := range o.items {
			holds = or(holds, each.loop.exists(each.when))
		}
		return holds, true
	case o.isNumber:
		return not(isIn(*o.value, "0")), true
	case o.value != nil:
		return not(isIn(*o.value, "")), true
	default:
		return o.holds, o.holds != nil
	}
}

// pipeline evaluates commands, each of which takes the result of the one before as its last argument.
func (x *expansion) pipeline(pipe *parse.PipeNode) (operand, error) {
	var piped []operand
	for _, command := range pipe.Cmds {
		function, isCall := command.Args[0].(*parse.IdentifierNode)
		nodes := command.Args
		if isCall {
			nodes = nodes[1:]
		}
		var args []operand
		for _, node := range nodes {
			arg, err := x.operand(node)
			if err != nil {
				return operand{}, err
			}
			args = append(args, arg)
		}
		if piped = append(args, piped...); isCall {
			result, ok := call(function.Ident, piped)
			if piped = []operand{result}; !ok {
				return operand{}, unsupported(command)
			}
		}
		if len(piped) != 1 {
			return operand{}, unsupported(command)
		}
	}
	return piped[0], nil
}

func (x *expansion) operand(node parse.Node) (operand, error) {
	switch node := node.(type) {
	case *parse.StringNode:
		return operand{value: new(literal(node.Text))}, nil
	case *parse.NumberNode:
		if node.IsInt && fmt.Sprint(node.Int64) == node.Text {
			return operand{value: new(literal(node.Text)), isNumber: true}, nil
		}
	case *parse.PipeNode:
		return x.pipeline(node)
	case *parse.FieldNode:
		return x.field(".", node.Ident)
	case *parse.VariableNode:
		return x.field(node.Ident[0], node.Ident[1:])
	case *parse.ChainNode:
		from, err := x.operand(node.Node)
		if err != nil {
			return operand{}, err
		}
		return x.attribute(from, node.Field)
	}
	return operand{}, unsupported(node)
}

// field follows a path from a variable. At the top level, a path names a feature.
func (x *expansion) field(variable string, path []string) (operand, error) {
	if from, bound := x.scope.variables[variable]; bound {
		return x.attribute(from, path)
	}
	name := strings.Join(path, ".")
	if len(path) != 2 {
		return operand{}, fmt.Errorf("%q is not a feature", name)
	}
	items, matched := x.matcher.items[name]
	if !matched {
		x.failIf(always) // A template sees only the features of the list of terms that it is run for.
	}
	for _, each := range items {
		if each.fields == nil {
			return operand{}, errors.New(each.when.gaps[0])
		}
		if each.computed != nil {
			return operand{}, errors.New("it lists names that another template computes")
		}
	}
	return operand{items: items, isList: true}, nil
}

func (x *expansion) attribute(from operand, path []string) (operand, error) {
	if len(path) == 0 {
		return from, nil
	}
	if from.item == nil || len(path) > 1 {
		return operand{}, fmt.Errorf("%q is not an attribute", strings.Join(path, "."))
	}
	attribute := from.item.fields[path[0]]
	if from.item.instances != nil {
		attribute = named(from.item.fields, path[0], from.item.instances.name)
	}
	if len(attribute) == 0 {
		x.failIf(always)
		return operand{value: new(literal("0"))}, nil
	}
	v, exact := attribute.value()
	if !exact {
		return operand{}, errors.New(attribute.gaps()[0])
	}
	x.failIf(not(attribute.present()))
	return operand{value: &v}, nil
}
