package nfd

import (
	"maps"
	"slices"
	"strings"
)

// entry is a key and a value that a rule gives where a condition holds. With a loop, it gives one for each of the list's
// entries that meets the filter.
type entry struct {
	when, filter *condition
	loop         *loop
	// key is as the rule spells it, and fullKey as it goes on a node. name is the part after the domain.
	key, fullKey, name value
	value              value
	// opaque is set if it comes from a template that could not be converted. Only the key's prefix is then known.
	opaque bool
}

// evaluated is a rule in terms of conditions.
type evaluated struct {
	outcome

	source rule
	object int
	// labels and vars are in the order in which NFD sets them, so that the last for a key wins.
	labels, vars []entry
	notes        []string
	// gaps says why the conversion is not exact.
	gaps []string
}

// evaluate follows NFD's order: each of matchAny, then matchFeatures, with the templates run for each that matches.
func (c *converter) evaluate(source rule, incomplete bool) *evaluated {
	r := &evaluated{source: source}
	var matchers []matcher
	some := outcome{constant(len(source.MatchAny) == 0), never}
	for _, alternative := range source.MatchAny {
		m := c.matchTerms(alternative.MatchFeatures)
		if matchers = append(matchers, m); source.LabelsTemplate == "" && source.VarsTemplate == "" {
			// Without a template, NFD stops at the first alternative that matches.
			some = outcome{or(some.matches, and(m.matches, not(some.fails))), or(some.fails, and(not(some.matches), m.fails))}
		} else {
			some = outcome{or(some.matches, m.matches), or(some.fails, m.fails)}
		}
	}
	all := c.matchTerms(source.MatchFeatures)
	if incomplete {
		// The field may be a misspelt matcher, without which the rule would match every node.
		all.matches = and(all.matches, gap("its object has a field that is not known"))
	}
	r.outcome = some.then(all.outcome)
	if source.LabelsTemplate != "" || source.VarsTemplate != "" {
		if len(source.MatchFeatures) > 0 {
			all.matches = r.matches
			matchers = append(matchers, all)
		}
		r.runTemplates(matchers, all.matches, some.fails)
	}
	r.labels, r.vars = append(r.labels, r.entries(source.Labels)...), append(r.vars, r.entries(source.Vars)...)
	return r
}

// runTemplates adds the entries of both templates. fails is where the rule fails although it has a match.
func (r *evaluated) runTemplates(matchers []matcher, required, fails *condition) {
	if len(matchers) == 0 {
		r.notes = append(r.notes, "its template is dropped: NFD never runs the template of a rule that matches on nothing")
	}
	for _, m := range matchers {
		labels, labelsFail := expand("labelsTemplate", r.source.LabelsTemplate, m)
		vars, varsFail := expand("varsTemplate", r.source.VarsTemplate, m)
		r.labels, r.vars = append(r.labels, labels...), append(r.vars, vars...)
		fails = or(fails, and(m.matches, or(labelsFail, varsFail)))
	}
	r.outcome = outcome{and(r.matches, not(fails)), or(r.fails, fails)}
	for _, entries := range [][]entry{r.labels, r.vars} {
		for i := range entries {
			entries[i].when = and(required, entries[i].when, not(fails))
		}
	}
}

func (r *evaluated) entries(given map[string]string) []entry {
	var entries []entry
	for _, key := range slices.Sorted(maps.Keys(given)) {
		_, name, _ := strings.Cut(withDomain(key), "/")
		entries = append(entries, entry{
			when: r.matches, filter: always, key: literal(key), fullKey: literal(withDomain(key)), name: literal(name),
			value: literal(given[key]),
		})
	}
	return entries
}

// sets is the condition that the entry gives a key, where own is the entry's key in the same spelling.
func (e entry) sets(own, key value) *condition {
	if e.opaque {
		return and(constant(own.mayEqual(key)), e.when)
	}
	return and(e.when, e.loop.exists(and(e.filter, own.equals(key))))
}
