package nfd

import (
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// maxSettings is how many labels, annotations or resources one LabelRule can list.
const maxSettings = 64

// labelRules returns one LabelRule for each condition among a rule's settings. Most rules have only one.
func (r *evaluated) labelRules(settings []setting) []*v1alpha1.LabelRuleSpec {
	var specs []*v1alpha1.LabelRuleSpec
	specFor := func(when *condition, hasRoom func(*v1alpha1.LabelRuleSpec) bool) *v1alpha1.LabelRuleSpec {
		code := v1alpha1.Expression(r.write(when))
		if when == always {
			code = ""
		}
		i := slices.IndexFunc(specs, func(spec *v1alpha1.LabelRuleSpec) bool { return spec.When == code && hasRoom(spec) })
		if i < 0 {
			i, specs = len(specs), append(specs, &v1alpha1.LabelRuleSpec{When: code})
		}
		return specs[i]
	}
	var computed []setting
	for _, s := range mergeRepeats(settings) {
		if !s.isFixed() {
			computed = append(computed, s)
			continue
		}
		next := v1alpha1.Setting{Key: v1alpha1.Key(s.fullKey.prefix), Value: &s.value.prefix}
		if !s.value.isLiteral() {
			next.Value, next.ValueExpression = nil, v1alpha1.Expression(s.value.text())
		}
		list := listOf(specFor(s.when, func(spec *v1alpha1.LabelRuleSpec) bool {
			list := *listOf(spec, s.field)
			return len(list) < maxSettings && !slices.ContainsFunc(list, func(other v1alpha1.Setting) bool { return other.Key == next.Key })
		}), s.field)
		*list = append(*list, next)
	}
	if len(computed) > 0 {
		when := never
		for _, s := range computed {
			when = or(when, s.when)
		}
		spec := specFor(when, func(*v1alpha1.LabelRuleSpec) bool { return true })
		spec.LabelsExpression, spec.KeyPrefixes = r.labelsExpression(computed, when)
	}
	for _, spec := range specs {
		r.disarmIfInvalid(spec)
	}
	return specs
}

func listOf(spec *v1alpha1.LabelRuleSpec, field pb.Field) *[]v1alpha1.Setting {
	switch field {
	case pb.Field_FIELD_ANNOTATION:
		return &spec.Annotations
	case pb.Field_FIELD_RESOURCE:
		return &spec.Resources
	default:
		return &spec.Labels
	}
}

// write returns a condition as CEL, and records its gaps.
func (r *evaluated) write(c *condition) string {
	code := c.cel()
	if len(code) > expr.MaxSourceBytes {
		code = c.inline()
	}
	if len(code) > expr.MaxSourceBytes {
		return r.write(tooLong)
	}
	r.gaps = appendNew(r.gaps, c.gaps...)
	return code
}

// labelsExpression returns the map of the labels whose keys are computed, for a node on which `known` holds.
func (r *evaluated) labelsExpression(settings []setting, known *condition) (code v1alpha1.Expression, prefixes []string) {
	var parts []string
	for _, s := range settings {
		if s.opaque {
			if domain, _, _ := strings.Cut(s.fullKey.prefix, "/"); ownership.DefaultAllowedDomains().CheckKey(domain+"/x") == nil {
				prefixes = appendNew(prefixes, domain+"/")
			}
			continue
		}
		prefixes, r.gaps = appendNew(prefixes, s.fullKey.prefix), appendNew(r.gaps, slices.Concat(s.when.gaps, s.filter.gaps)...)
		part := s.labels()
		if when := s.when.given(known); when != always {
			part = when.inline() + "\n  ? " + strings.ReplaceAll(part, "\n", "\n  ") + "\n  : {}"
		}
		parts = append(parts, part)
	}
	switch len(parts) {
	case 0:
		if len(prefixes) == 0 {
			prefixes = []string{defaultDomain + "/"}
		}
		return "{}", prefixes
	case 1:
		return v1alpha1.Expression(parts[0]), prefixes
	default:
		return v1alpha1.Expression("[\n  " + strings.ReplaceAll(strings.Join(parts, ",\n"), "\n", "\n  ") + "\n].merge()"), prefixes
	}
}

// labels returns CEL for the map that the entry gives.
func (e entry) labels() string {
	pair := "{" + e.fullKey.text() + ": " + e.value.text() + "}"
	if e.loop == nil {
		return pair
	}
	code := e.loop.list
	if e.filter != always {
		wrapped := style{final: true, wrap: true, indent: "    "}
		code += "\n  .filter(" + e.loop.variable + ", " + e.filter.format(wrapped) + ")"
	}
	if e.value.isLiteral() {
		return code + "\n  .map(" + e.loop.variable + ", " + e.fullKey.text() + ")\n  .toMap(" + e.value.code + ")"
	}
	return code + "\n  .map(" + e.loop.variable + ", " + pair + ")\n  .merge()"
}

// disarmIfInvalid makes a LabelRule that passes one of CEL's limits into one that applies nowhere.
func (r *evaluated) disarmIfInvalid(spec *v1alpha1.LabelRuleSpec) {
	err := node.CompileLabelRule(&v1alpha1.LabelRule{Spec: *spec}, anyDomain).Err
	if err == nil {
		return
	}
	r.gaps, spec.When = appendNew(r.gaps, "its CEL would be refused: "+err.Error()), "false"
	if spec.LabelsExpression != "" {
		spec.LabelsExpression = "{}"
	}
	for _, list := range [][]v1alpha1.Setting{spec.Labels, spec.Resources} {
		for i := range list {
			if list[i].Value == nil {
				list[i].Value, list[i].ValueExpression = new("0"), ""
			}
		}
	}
}
