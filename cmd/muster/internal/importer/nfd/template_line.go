package nfd

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// write adds to the template's output.
func (x *expansion) write(v value) error {
	if before, after, broken := strings.Cut(v.prefix, "\n"); broken && v.isLiteral() {
		err := errors.Join(x.write(literal(before)), x.endLine())
		if x.lineEnded = false; err != nil {
			return err
		}
		return x.write(literal(after))
	}
	if v.isLiteral() && len(x.line) == 0 {
		if v = literal(strings.TrimLeftFunc(v.prefix, unicode.IsSpace)); v.prefix == "" {
			return nil
		}
	}
	if x.lineEnded {
		return errors.New("a range or an if starts or ends within a line")
	}
	if last := len(x.line) - 1; last >= 0 && v.isLiteral() && x.line[last].isLiteral() {
		x.line[last] = concat(x.line[last], v)
	} else {
		x.line = append(x.line, v)
	}
	return nil
}

// endLine turns the text since the last line break into an entry.
func (x *expansion) endLine() error {
	line := x.line
	if x.line = nil; len(line) == 0 {
		return nil
	}
	if last := &line[len(line)-1]; last.isLiteral() {
		*last = literal(strings.TrimRightFunc(last.prefix, unicode.IsSpace))
	}
	x.lineEnded = true
	key, rest, found := cut(line, "=")
	if !found {
		return errors.New("a line has no =")
	}
	e := entry{when: x.scope.when, filter: x.scope.filter, loop: x.scope.loop, key: concat(key...), value: concat(rest...)}
	e.name, e.fullKey = e.key, concat(append([]value{literal(defaultDomain + "/")}, key...)...)
	domain, name, hasDomain := cut(key, "/")
	if hasDomain {
		e.name, e.fullKey = concat(name...), e.key
	}
	switch {
	case !concat(domain...).isLiteral():
		return errors.New("a key's domain is computed")
	case e.loop == nil:
	case len(e.key.sources)+len(e.value.sources) == 0:
		e.when, e.filter, e.loop = and(e.when, e.loop.exists(e.filter)), always, nil
	case !e.determined() && (!e.loop.ordered || !e.filter.exact() || e.value.sample == ""):
		return errors.New("a key's value depends on the order of the devices or names")
	}
	x.entries = append(x.entries, e)
	return nil
}

// determined reports whether the entries of a loop that give one key all give it the same value.
func (e entry) determined() bool {
	return !slices.ContainsFunc(e.value.sources, func(source string) bool { return !slices.Contains(e.key.sources, source) })
}

// cut splits text at the first separator in one of its literal parts.
func cut(parts []value, separator string) (before, after []value, found bool) {
	for i, part := range parts {
		if left, right, found := strings.Cut(part.prefix, separator); found && part.isLiteral() {
			return append(slices.Clone(parts[:i]), literal(left)), append([]value{literal(right)}, parts[i+1:]...), true
		}
	}
	return nil, nil, false
}
