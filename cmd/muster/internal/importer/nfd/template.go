package nfd

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"text/template/parse"
)

// maxTemplateBytes is NFD's own limit, and maxTemplateSteps bounds the unrolling of nested ranges.
const maxTemplateBytes, maxTemplateSteps = 64 << 10, 1 << 14

// expansion runs a template on values that may be known only on the node, and collects its key=value lines.
type expansion struct {
	matcher matcher
	scope   scope
	entries []entry
	// fails is where the template fails, as on reading an attribute that a device lacks.
	fails *condition
	steps int
	// line is the text since the last line break.
	line []value
	// lineEnded is set if a line was taken as complete at the edge of a block, so that only a line break may follow.
	lineEnded bool
}

// scope is the conditions under which a part of the template runs, and what its variables are.
type scope struct {
	when, filter *condition
	loop         *loop
	// variables has "." and the $ variables. It lacks "." at the top level.
	variables map[string]operand
}

// expand returns the entries of a template, and where it fails although the matcher matches.
func expand(field, source string, m matcher) ([]entry, *condition) {
	x := &expansion{matcher: m, fails: never, scope: scope{when: m.matches, filter: always}}
	err := x.parseAndRun(source)
	if err == nil {
		return x.entries, x.fails.given(m.matches)
	}
	reason := gap("%s cannot be converted: %v", field, err)
	var entries []entry
	for _, prefix := range keyPrefixesOf(source) {
		key, fullKey := anyText(`""`), anyText(`""`)
		key.prefix, fullKey.prefix = prefix, withDomain(prefix)
		entries = append(entries, entry{when: and(m.matches, reason), filter: always, opaque: true, key: key, fullKey: fullKey})
	}
	return entries, reason
}

var controlAction = regexp.MustCompile(`\{\{-?\s*(range|if|else|end|with|\$\w+\s*:?=|/\*).*?\}\}`)

// keyPrefixesOf returns the text that each line of a template starts with.
func keyPrefixesOf(source string) (prefixes []string) {
	for line := range strings.Lines(controlAction.ReplaceAllString(source, "\n")) {
		if line = strings.TrimSpace(line); line != "" {
			prefix, _, _ := strings.Cut(line, "{{")
			prefix, _, _ = strings.Cut(prefix, "=")
			prefixes = appendNew(prefixes, strings.TrimSpace(prefix))
		}
	}
	return prefixes
}

func (x *expansion) parseAndRun(source string) error {
	if len(source) > maxTemplateBytes {
		return fmt.Errorf("it is longer than %d bytes", maxTemplateBytes)
	}
	tree, defined := parse.New("it"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(source, "", "", defined); err != nil {
		return err
	}
	if err := x.run(tree.Root); err != nil {
		return err
	}
	return x.endLine()
}

func (x *expansion) run(list *parse.ListNode) error {
	if list == nil {
		return nil
	}
	for _, node := range list.Nodes {
		if x.steps++; x.steps > maxTemplateSteps {
			return errors.New("it repeats too much")
		}
		var err error
		switch node := node.(type) {
		case *parse.TextNode:
			err = x.write(literal(string(node.Text)))
		case *parse.ActionNode:
			err = x.runAction(node.Pipe)
		case *parse.RangeNode:
			err = x.runRange(node)
		case *parse.IfNode:
			err = x.runIf(node)
		default:
			err = unsupported(node)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unsupported(node parse.Node) error { return fmt.Errorf("%.60q has no counterpart", node.String()) }

func (x *expansion) runAction(pipe *parse.PipeNode) error {
	result, err := x.pipeline(pipe)
	switch {
	case err != nil:
		return err
	case len(pipe.Decl) == 1 && !pipe.IsAssign:
		x.bind(pipe.Decl[0].Ident[0], result)
		return nil
	case len(pipe.Decl) == 0 && result.value != nil:
		return x.write(*result.value)
	default:
		return unsupported(pipe)
	}
}

func (x *expansion) bind(name string, to operand) {
	variables := map[string]operand{}
	maps.Copy(variables, x.scope.variables)
	variables[name], x.scope.variables = to, variables
}

// failIf notes that the template fails where a condition holds in the present scope.
func (x *expansion) failIf(c *condition) {
	if and(x.scope.when, c) != never {
		x.fails = or(x.fails, and(x.scope.when, x.scope.loop.exists(and(x.scope.filter, c))))
	}
}
