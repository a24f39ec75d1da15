package nfd

import "slices"

// element is one named value of a feature. It has the value of its first choice that holds, and is absent if none does.
type element []choice

type choice struct {
	when  *condition
	value value
}

func fixed(v value) element { return element{{always, v}} }

// unreported is an element of which nothing is known.
func unreported(reason *condition) element { return element{{reason, anyText(`""`)}} }

func (e element) present() *condition {
	present := never
	for _, c := range e {
		present = or(present, c.when)
	}
	return present
}

// holds is the condition that the element is present and that its value meets a test.
func (e element) holds(meets func(value) *condition) *condition {
	result := never
	for _, c := range slices.Backward(e) {
		if c.when.op == opGap {
			result = c.when
		} else if met := meets(c.value); met == always {
			result = or(result, c.when)
		} else {
			result = or(and(c.when, met), and(result, not(c.when)))
		}
	}
	return result
}

// value returns what the element is where it is present. It fails if that depends on something inexact.
func (e element) value() (v value, ok bool) {
	if len(e) == 0 {
		return literal(""), true
	}
	v = e[len(e)-1].value
	for i := len(e) - 2; i >= 0; i-- {
		if next := e[i].value; next.code != v.code {
			v = anyText("(" + e[i].when.inline() + " ? " + next.text() + " : " + v.text() + ")")
		}
	}
	return v, len(e.gaps()) == 0
}

func (e element) gaps() (gaps []string) {
	for _, c := range e {
		gaps = appendNew(gaps, c.when.gaps...)
	}
	return gaps
}

// loop is a list whose length is known only on the node.
type loop struct {
	list, variable string
	// ordered is set if the list has the same entries in the same order as NFD's, so that it can be counted and indexed.
	ordered bool
}

// exists is the condition that some entry of the list meets the filter. Without a loop, it is the filter itself.
func (l *loop) exists(filter *condition) *condition {
	if l == nil {
		return filter
	}
	return exists(l.list, l.variable, filter)
}

func (l *loop) filtered(filter *condition) string {
	if filter == always {
		return l.list
	}
	return l.list + ".filter(" + l.variable + ", " + filter.inline() + ")"
}
