package nfd

import (
	"maps"
	"slices"
)

// feature returns a feature by NFD's name, as the next rule would see it. Its names, which take time to list, may be
// left out unless withNames is set.
func (c *converter) feature(name string, withNames bool) (feature, bool) {
	if name == "rule.matched" {
		return c.backReferences(withNames), true
	}
	f, known := features[name]
	return f, known
}

// backReferences is the feature that holds the labels and vars of the rules so far. Label rules cannot see each other's
// labels, so each reference is replaced by the condition of the rule that it refers to.
func (c *converter) backReferences(withNames bool) feature {
	f := feature{available: never}
	if len(c.rules) == 0 {
		f.available = gap("it refers to rule.matched, and these files have no earlier rule")
	}
	var entries []entry
	for _, r := range c.rules {
		f.available, entries = or(f.available, not(r.fails)), append(append(entries, r.labels...), r.vars...)
	}
	f.element = func(name string) element { return lookUp(entries, name) }
	if !withNames {
		return f
	}
	names := map[string]bool{}
	for _, e := range entries {
		if e.key.isLiteral() {
			names[e.key.prefix] = true
			continue
		}
		if e.opaque {
			f.names = append(f.names, item{when: e.when})
			continue
		}
		// Computed keys can repeat, so they can be tested but not listed.
		f.names = append(f.names, item{loop: e.loop, when: e.filter, fields: map[string]element{"Name": fixed(e.key)}, computed: e.when})
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		f.names = append(f.names, namedItem(name, f.element(name)))
	}
	return f
}

// lookUp returns the value that the last of some entries gives a key.
func lookUp(entries []entry, name string) element {
	var found element
	declared, key := false, literal(name)
	for _, e := range slices.Backward(entries) {
		if !e.key.mayEqual(key) {
			continue
		}
		next := choice{e.sets(e.key, key), e.value}
		switch {
		case e.opaque:
			next.when = gap("it refers to %s, which a template that could not be converted may set", name)
		case e.loop != nil && !e.value.isLiteral():
			// Where the list is not in NFD's order, the key determines the value.
			next.value = anyText(e.loop.filtered(and(e.filter, e.key.equals(key))) + ".map(" + e.loop.variable + ", " + e.value.text() + ").last().value()")
		}
		if declared = true; next.when != never {
			found = append(found, next)
		}
	}
	if !declared {
		return unreported(gap("it refers to %s, which no earlier rule in these files sets", name))
	}
	return found
}
