package nfd

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// matcher is the outcome of a list of terms, all of which must match.
type matcher struct {
	outcome

	// items has what matched, for templates, by the feature's name as the rule spells it.
	items map[string][]item
}

// then is the outcome of two tests, of which the second is made only if the first matches.
func (o outcome) then(next outcome) outcome {
	return outcome{and(o.matches, next.matches), or(o.fails, and(o.matches, next.fails))}
}

func (c *converter) matchTerms(terms []term) matcher {
	m := matcher{outcome{always, never}, map[string][]item{}}
	for _, t := range terms {
		result, items := c.matchTerm(t)
		m.outcome, m.items[t.Feature] = m.then(result), append(m.items[t.Feature], items...)
	}
	return m
}

func (c *converter) matchTerm(t term) (outcome, []item) {
	f, known := c.feature(strings.ToLower(t.Feature), t.MatchName != nil)
	if !known {
		missing := notReported("the feature " + strconv.Quote(t.Feature))
		// Only a comparison or an invalid expression can fail, and with it the rule's other alternatives.
		mayFail := func(e expression) bool { return e.on(fixed(anyText("x"))).fails != never }
		fallible := slices.ContainsFunc(slices.Collect(maps.Values(t.MatchExpressions)), mayFail) || t.MatchName != nil && mayFail(*t.MatchName)
		return outcome{missing, and(constant(fallible), missing)}, []item{{when: missing}}
	}
	result := outcome{f.available, never}
	if f.notEmpty != nil && t.needsElement(f) {
		result.matches = f.notEmpty
	}
	var items []item
	if t.MatchExpressions != nil {
		next, matched := f.matchExpressions(t.MatchExpressions)
		result, items = result.then(next), matched
	}
	if t.MatchName != nil {
		next, matched := f.matchName(*t.MatchName)
		result, items = result.then(next), append(items, matched...)
	}
	return result, items
}

// needsElement reports whether the term cannot match a feature that is empty.
func (t term) needsElement(f feature) bool {
	needed := t.MatchName != nil || f.instances != nil && t.MatchExpressions != nil
	for _, e := range t.MatchExpressions {
		needed = needed || e.Op != doesNotExist
	}
	return needed
}

func (f feature) matchExpressions(expressions map[string]expression) (outcome, []item) {
	var outcomes []outcome
	var items []item
	if f.instances != nil {
		fields := f.instances.fields("d")
		for _, name := range attributeOrder(expressions) {
			outcomes = append(outcomes, expressions[name].on(named(fields, name, f.instances.name)))
		}
		return f.instances.match(inAnyOrder(outcomes), expressions)
	}
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		e, target := expressions[name], f.element(name)
		matched := item{when: always, fields: map[string]element{"Name": fixed(literal(name))}}
		switch {
		case f.hasFlag(name) && e.Op != "Exists" && e.Op != doesNotExist:
			target = nil // A flag has no value, so NFD finds no match for any other operator.
		case e.Op == doesNotExist && f.mixed:
			matched = item{when: gap("on some processors NFD lists %s twice, as a flag and as an attribute", name)}
		case f.hasFlag(name):
		case e.Op == doesNotExist:
			matched.fields["Value"] = fixed(literal(""))
		default:
			matched.fields["Value"] = target
		}
		outcomes, items = append(outcomes, e.on(target)), append(items, matched)
	}
	return inAnyOrder(outcomes), items
}

// attributeOrder sorts attributes with the vendor first, as people name a device.
func attributeOrder(expressions map[string]expression) []string {
	names := slices.Sorted(maps.Keys(expressions))
	if i := slices.Index(names, "vendor"); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, "vendor")
	}
	return names
}

// inAnyOrder is the outcome of tests that must all match. NFD makes them in random order and stops at the first that
// does not match, so whether it reaches one that fails can be a matter of chance.
func inAnyOrder(outcomes []outcome) outcome {
	all := outcome{always, never}
	for i, o := range outcomes {
		reached := always
		for j, other := range outcomes {
			if j != i && o.fails != never {
				reached = and(reached, or(other.matches, gap("NFD's own result varies where a value cannot be compared")))
			}
		}
		all = outcome{and(all.matches, o.matches), or(all.fails, and(o.fails, reached))}
	}
	return all
}

// match is the outcome for the whole list, given that for one instance.
func (s *instances) match(each outcome, tested map[string]expression) (outcome, []item) {
	fails := s.exists(each.fails, tested)
	if s == networkDevices && tested["speed"].comparesVersions() {
		fails = or(fails, s.gap()) // A link that is down has the speed -1, which is a number but not a version.
	}
	matched := item{loop: s.loop, when: each.matches, fields: s.fields("d"), instances: s}
	if s.leftOut != "" {
		matched = item{when: s.gap()}
	}
	return outcome{and(s.exists(each.matches, tested), not(fails)), fails}, []item{matched}
}

func (f feature) matchName(e expression) (outcome, []item) {
	names := f.names
	if f.instances != nil {
		fields := f.instances.fields("d")
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			names = append(names, namedItem(name, fields[name]))
		}
	}
	some := outcome{never, never}
	var items []item
	for _, each := range names {
		result := outcome{always, constant(e.on(fixed(anyText("name"))).fails != never)}
		if name, isKnown := each.fields["Name"]; isKnown {
			result = e.on(name)
		}
		given := cmp.Or(each.computed, always)
		some.fails = or(some.fails, and(given, each.loop.exists(and(each.when, result.fails))))
		if each.when = and(each.when, result.matches); each.when != never {
			items = append(items, each)
			some.matches = or(some.matches, and(given, each.loop.exists(each.when)))
		}
	}
	if f.instances != nil {
		return f.instances.match(some, nil)
	}
	return outcome{and(some.matches, not(some.fails)), some.fails}, items
}
