// Package nfd converts node-feature-discovery's NodeFeatureRules into LabelRules and ReadinessRules.
//
// It evaluates the rules in the order that NFD's master does, but on symbols: each test gives a condition about the node
// instead of true or false, and the conditions become CEL. A part that cannot be expressed is a gap in its condition. A
// rule with a gap becomes a dry run, in which the gap counts against a match.
package nfd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// Conversion is what one rule of a NodeFeatureRule became. It has no policies if the rule sets only vars.
type Conversion struct {
	// Rule is the rule's name.
	Rule     string
	Policies []Policy
	Notes    []string
}

// Policy has exactly one of its specs set.
type Policy struct {
	Name   string
	Labels *v1alpha1.LabelRuleSpec
	Gate   *v1alpha1.ReadinessRuleSpec
}

type converter struct {
	// rules are those evaluated so far, in NFD's order.
	rules []*evaluated
	// names has the policies' names so far, each after its kind.
	names map[string]bool
}

// Convert returns the conversions of each object's rules. The objects are converted together, because a rule can refer
// to, or override, any rule before it.
func Convert(objects []Object) [][]Conversion {
	c := &converter{names: map[string]bool{}}
	order := make([]int, len(objects))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(objects[a].Name, objects[b].Name) })
	for _, i := range order {
		for _, source := range objects[i].Spec.Rules {
			r := c.evaluate(source, objects[i].Incomplete)
			r.object, c.rules = i, append(c.rules, r)
		}
	}
	conversions, settings := make([][]Conversion, len(objects)), c.settings()
	for _, r := range c.rules {
		name := objects[r.object].Name
		if len(objects[r.object].Spec.Rules) > 1 {
			name += "-" + r.source.Name
		}
		conversions[r.object] = append(conversions[r.object], c.convert(r, name, settings[r]))
	}
	return conversions
}

func (c *converter) convert(r *evaluated, name string, settings []setting) Conversion {
	labelRules, gates := r.labelRules(settings), c.gates(r)
	converted := Conversion{Rule: r.source.Name}
	for _, spec := range labelRules {
		spec.DryRun = len(r.gaps) > 0
		converted.Policies = append(converted.Policies, Policy{Name: c.name(v1alpha1.KindLabelRule, name), Labels: spec})
	}
	for _, spec := range gates {
		spec.DryRun = len(r.gaps) > 0
		converted.Policies = append(converted.Policies, Policy{Name: c.name(v1alpha1.KindReadinessRule, name), Gate: spec})
	}
	if r.matches == never {
		r.note("it is dropped, because in NFD too it either does not match or fails on every node")
	}
	if r.readsLocalLabels() {
		r.note("local.label becomes `features`, which has only valid labels, and takes a key with and without %s/ to be the same", defaultDomain)
	}
	converted.Notes = slices.Concat(r.notes, r.gaps)
	if len(r.gaps) > 0 && len(converted.Policies) > 0 {
		converted.Notes = append(converted.Notes, "so it is a dry run, in which what could not be converted counts as no match")
	}
	return converted
}

func (r *evaluated) note(format string, args ...any) {
	r.notes = appendNew(r.notes, fmt.Sprintf(format, args...))
}

func (r *evaluated) readsLocalLabels() bool { return strings.Contains(r.matches.line, `" in features`) }

var notForNames = regexp.MustCompile(`[^a-z0-9]+`)

// name returns a name that no other policy of the kind has, and that is short enough for a ReadinessRule.
func (c *converter) name(kind v1alpha1.Kind, wanted string) string {
	if len(validation.IsDNS1123Subdomain(wanted)) > 0 {
		wanted = notForNames.ReplaceAllString(strings.ToLower(wanted), "-")
	}
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("-", n) {
		name := strings.Trim(wanted[:min(len(wanted), validation.DNS1123LabelMaxLength-len(suffix))], "-.") + suffix
		if id := string(kind) + "/" + name; !c.names[id] {
			c.names[id] = true
			return name
		}
	}
}
