package nfd

import (
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// setting is an entry for a label, an annotation or a resource.
type setting struct {
	entry

	field pb.Field
	rule  *evaluated
}

// settings returns what each rule sets, once the rules after it have had their say.
func (c *converter) settings() map[*evaluated][]setting {
	var all []setting
	for _, r := range c.rules {
		add := func(field pb.Field, entries []entry) {
			for _, e := range prefixedLast(entries) {
				all = append(all, setting{e, field, r})
			}
		}
		add(pb.Field_FIELD_LABEL, r.labels)
		add(pb.Field_FIELD_ANNOTATION, r.entries(r.source.Annotations))
		add(pb.Field_FIELD_RESOURCE, r.entries(r.source.ExtendedResources))
	}
	byRule := map[*evaluated][]setting{}
	for i, s := range all {
		if !s.opaque && !s.admitted() {
			continue
		}
		if !s.opaque {
			// In NFD the later rule wins a key, whereas of two label rules the older does.
			overridden := never
			for _, later := range all[i+1:] {
				overridden = or(overridden, s.overriddenBy(later))
			}
			s.require(not(overridden))
			c.resolve(&s)
			s.dropInvalid()
		}
		if s.when != never && s.filter != never {
			byRule[s.rule] = append(byRule[s.rule], s)
		}
	}
	return byRule
}

func (s setting) admitted() bool {
	if s.fullKey.isLiteral() {
		return s.rule.admits(s.field, s.fullKey.prefix, s.fullKey.prefix)
	}
	return s.rule.admits(s.field, s.fullKey.prefix+"x", s.fullKey.prefix+"*")
}

// require adds a condition for each of the setting's keys.
func (s *setting) require(c *condition) {
	if s.loop != nil {
		s.filter = and(s.filter, c)
	} else {
		s.when = and(s.when, c)
	}
}

// overriddenBy is the condition that a later setting gives this one's key another value.
func (s setting) overriddenBy(later setting) *condition {
	switch {
	case s.field != later.field || !s.fullKey.mayEqual(later.fullKey):
		return never
	case later.opaque && later.key.prefix == "":
		later.rule.note("its template may set any key, and where an earlier rule sets the same one, NFD gave this rule's value")
		return never
	case !later.opaque && s.value.code == later.value.code && (s.loop == nil && later.loop == nil || s.value.isLiteral()), s.sameLoopAs(later):
		return never
	case s.loop != nil && later.loop != nil:
		return gap("the template of rule %q may give one of its keys another value", later.rule.source.Name)
	default:
		return later.sets(later.fullKey, s.fullKey)
	}
}

// sameLoopAs reports whether two loops need no condition to settle a key that both give: either they agree on its value,
// or they are merged in order in one expression.
func (s setting) sameLoopAs(later setting) bool {
	if s.loop == nil || later.loop == nil {
		return false
	}
	agree := s.fullKey.code == later.fullKey.code && s.value.code == later.value.code && s.determined()
	return agree || s.rule == later.rule && later.value.fitsLabel() == always
}

// resolve replaces a value such as @kernel.version.major. NFD does that after the last rule, and drops the key if
// there is no such element.
func (c *converter) resolve(s *setting) {
	reference, isReference := strings.CutPrefix(s.value.prefix, "@")
	if !isReference || s.field == pb.Field_FIELD_ANNOTATION {
		return
	}
	var target element
	if path := strings.SplitN(reference, ".", 3); !s.value.isLiteral() {
		target = unreported(gap("the value of %s names a feature that its template computes", s.fullKey.prefix))
	} else if len(path) == 3 {
		name := path[0] + "." + path[1]
		switch f, known := c.feature(name, false); {
		case !known:
			target = unreported(notReported(reference))
		case f.element != nil && !f.hasFlag(path[2]):
			s.when, target = and(s.when, f.available), f.element(path[2])
		}
	}
	if len(target) == 0 {
		s.rule.note("%s is dropped, as NFD drops it too: %s never has a value", s.fullKey.prefix, s.value.prefix)
	}
	v, exact := target.value()
	if s.when, s.value = and(s.when, target.present()), v; !exact {
		s.when, s.value = and(s.when, gap("%s", target.gaps()[0])), literal("0")
	}
}

// isFixed reports whether the setting has one key and one value on a node, and the key is known at import.
func (s setting) isFixed() bool { return s.loop == nil && s.fullKey.isLiteral() }

// mergeRepeats joins the settings that give one key the same value, as a template does for each of matchAny.
func mergeRepeats(settings []setting) (merged []setting) {
	for _, s := range settings {
		same := func(earlier setting) bool {
			return s.isFixed() && earlier.isFixed() && earlier.field == s.field && earlier.fullKey.code == s.fullKey.code && earlier.value.code == s.value.code
		}
		if i := slices.IndexFunc(merged, same); i >= 0 {
			merged[i].when = or(merged[i].when, s.when)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
