package nfd

import "slices"

func and(conditions ...*condition) *condition {
	var parts []*condition
	for _, c := range conditions {
		for _, part := range c.operands(opAnd) {
			if part == never {
				return never
			}
			if part != always && !slices.ContainsFunc(parts, part.equals) {
				parts = append(parts, part)
			}
		}
	}
	// a && (a || b) is a.
	parts = slices.DeleteFunc(slices.Clone(parts), func(part *condition) bool {
		known, _ := split(part.parts, parts)
		return part.op == opOr && len(known) > 0
	})
	// In a && !(a && b), the second a is known to hold.
	for i, part := range parts {
		if part.op != opNot {
			continue
		}
		exact := slices.DeleteFunc(slices.Clone(parts), func(c *condition) bool { return !c.exact() })
		if known, rest := split(part.parts[0].operands(opAnd), exact); len(known) > 0 {
			return and(slices.Concat(parts[:i], []*condition{not(and(rest...))}, parts[i+1:])...)
		}
	}
	return join(opAnd, parts, always)
}

func or(conditions ...*condition) *condition {
	if slices.ContainsFunc(conditions, tooLong.equals) {
		return tooLong
	}
	var parts []*condition
	for _, c := range conditions {
		for _, part := range c.operands(opOr) {
			if part == always || part.exact() && slices.ContainsFunc(parts, not(part).equals) {
				return always
			}
			if part != never {
				parts = addAlternative(parts, part)
			}
		}
	}
	if slices.Contains(parts, always) {
		return always
	}
	for i := range parts {
		for j, other := range parts {
			if i != j && other.exact() {
				parts[i] = parts[i].besides(other)
			}
		}
	}
	return join(opOr, slices.DeleteFunc(parts, never.equals), never)
}

// besides leaves out of an alternative what another already covers: a || b && (c || a) is a || b && c.
func (c *condition) besides(other *condition) *condition {
	if c.op != opAnd {
		return c
	}
	parts := slices.Clone(c.parts)
	for i, part := range parts {
		rest := slices.DeleteFunc(slices.Clone(part.operands(opOr)), func(each *condition) bool { return each.implies(other) })
		if len(rest) < len(part.operands(opOr)) {
			parts[i] = join(opOr, rest, never)
		}
	}
	if slices.Equal(parts, c.parts) {
		return c
	}
	return and(parts...)
}

// implies reports whether another condition plainly holds wherever this one does.
func (c *condition) implies(other *condition) bool {
	_, rest := split(other.operands(opAnd), c.operands(opAnd))
	if len(rest) != 1 || rest[0].op != opOr {
		return len(rest) == 0
	}
	return slices.ContainsFunc(c.operands(opAnd), func(part *condition) bool {
		_, uncovered := split(part.operands(opOr), rest[0].parts)
		return len(uncovered) == 0
	})
}

// addAlternative merges a condition into an earlier alternative where it can. Vendors list each model as an alternative
// of its own, and this turns thirty of those into one test with a list of thirty ids.
func addAlternative(parts []*condition, next *condition) []*condition {
	for i, earlier := range parts {
		shared, earlierRest := split(earlier.operands(opAnd), next.operands(opAnd))
		switch {
		case earlier.equals(next):
		case earlier.op == opIn && next.op == opIn && earlier.code == next.code:
			parts[i] = finish(condition{op: opIn, code: earlier.code, values: appendNew(earlier.values, next.values...)})
		case earlier.op == opExists && next.op == opExists && earlier.code == next.code && earlier.variable == next.variable:
			parts[i] = exists(earlier.code, earlier.variable, or(earlier.parts[0], next.parts[0]))
		case len(shared) > 0:
			_, nextRest := split(next.operands(opAnd), shared)
			parts[i] = and(and(shared...), or(and(earlierRest...), and(nextRest...)))
		default:
			continue
		}
		return parts
	}
	return append(parts, next)
}

// split separates the conditions that are also among the others from those that are not.
func split(conditions, others []*condition) (shared, rest []*condition) {
	for _, c := range conditions {
		if slices.ContainsFunc(others, c.equals) {
			shared = append(shared, c)
		} else {
			rest = append(rest, c)
		}
	}
	return shared, rest
}

func join(op operator, parts []*condition, empty *condition) *condition {
	// One gap at the end stands for all of them.
	var gaps []string
	parts = slices.DeleteFunc(parts, func(part *condition) bool {
		if part.op == opGap {
			gaps = appendNew(gaps, part.gaps...)
		}
		return part.op == opGap
	})
	if len(gaps) > 0 {
		parts = append(parts, gapOf(gaps))
	}
	switch len(parts) {
	case 0:
		return empty
	case 1:
		return parts[0]
	default:
		return finish(condition{op: op, parts: parts})
	}
}

// given returns what is left to test of c where another condition is known to hold.
func (c *condition) given(known *condition) *condition {
	_, rest := split(c.operands(opAnd), known.operands(opAnd))
	return and(rest...)
}
