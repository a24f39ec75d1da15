package importer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/importer/nfd"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
)

const nodeFeatureRuleKind = "NodeFeatureRule"

// nodeFeatureRule only decodes the document. Its rules are converted later, with those of every other document.
func (options) nodeFeatureRule(document []byte) (*result, error) {
	var spec nfd.Spec
	r, err := read(document, v1alpha1.KindLabelRule, &spec)
	switch {
	case err != nil:
		return nil, err
	case r.Metadata.Name == "":
		return nil, errors.New("metadata.name is missing")
	case len(spec.Rules) == 0:
		return nil, errors.New("spec.rules is empty")
	}
	r.Metadata.Namespace, r.Spec = "", &spec
	return r, nil
}

// convertFeatureRules replaces the result of each NodeFeatureRule with the policies that its rules become.
func (o options) convertFeatureRules(conversions []*conversion) {
	var objects []nfd.Object
	var decoded []*conversion
	named := map[string]*manifest.Document{}
	for _, c := range conversions {
		if c.document.GetKind() != nodeFeatureRuleKind || c.err != nil {
			continue
		}
		if earlier := named[c.document.GetName()]; earlier != nil {
			c.results, c.err = nil, fmt.Errorf("it would replace the %s of that name in %s", nodeFeatureRuleKind, earlier.Source())
			continue
		}
		r := c.results[0]
		objects = append(objects, nfd.Object{Name: r.Metadata.Name, Spec: *r.Spec.(*nfd.Spec), Incomplete: r.incomplete})
		named[c.document.GetName()], decoded = c.document, append(decoded, c)
	}
	for i, rules := range nfd.Convert(objects) {
		c := decoded[i]
		base := c.results[0]
		c.results = nil
		for _, rule := range rules {
			var notes []string
			for _, note := range rule.Notes {
				notes = append(notes, fmt.Sprintf("rule %q: %s", rule.Rule, note))
			}
			c.notes = append(c.notes, notes...)
			for _, policy := range rule.Policies {
				c.results = append(c.results, o.featurePolicy(*base, policy, notes))
			}
		}
	}
}

// featurePolicy returns a policy with the metadata of the NodeFeatureRule that it came from.
func (o options) featurePolicy(r result, policy nfd.Policy, notes []string) *result {
	r.Metadata.Name, r.notes = policy.Name, slices.Concat(r.notes, notes)
	if spec := policy.Labels; spec != nil {
		r.Spec, spec.DryRun, spec.TakeOver = spec, spec.DryRun || o.dryRun, o.takeOver
	} else {
		r.Kind, r.Spec, policy.Gate.DryRun = string(v1alpha1.KindReadinessRule), policy.Gate, policy.Gate.DryRun || o.dryRun
	}
	return &r
}
