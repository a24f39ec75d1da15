package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/nodemuster/nodemuster/internal/expr"
)

// schemaRules is a schema's x-kubernetes-validations, at every level. They run on the CEL that the planner
// already has, since the API server's own validator would bring a second copy, and much else, into its memory.
type schemaRules struct {
	own        []schemaRule
	properties map[string]*schemaRules
	items      *schemaRules
}

type schemaRule struct {
	Rule, Message string

	program *expr.Program
}

func compileRules(schema *spec.Schema) (*schemaRules, error) {
	rules := &schemaRules{properties: map[string]*schemaRules{}}
	err := schema.Extensions.GetObject("x-kubernetes-validations", &rules.own)
	if err != nil {
		return nil, err
	}
	for i, rule := range rules.own {
		// A policy is checked as if it were new, so a rule that looks at the stored one finds none.
		source := "cel.bind(self, object.self, cel.bind(oldSelf, object.?oldSelf, " + rule.Rule + "))"
		if rules.own[i].program, err = expr.Compile(source, expr.ObjectScope, expr.Bool); err != nil {
			return nil, fmt.Errorf("the CRD's rule %q: %w", rule.Rule, err)
		}
	}
	for name, property := range schema.Properties {
		if rules.properties[name], err = compileRules(&property); err != nil {
			return nil, err
		}
	}
	if schema.Items != nil {
		rules.items, err = compileRules(schema.Items.Schema)
	}
	return rules, err
}

// check returns the first rule that a value breaks. The value must already fit the schema.
func (r *schemaRules) check(path *field.Path, value any) error {
	if r == nil {
		return nil
	}
	for _, rule := range r.own {
		// A rule that cannot be run, as on a duration that is none, is broken too.
		if holds, _ := rule.program.Bool(&expr.Input{Object: map[string]any{"self": value}}); !holds {
			return field.Invalid(path, field.OmitValueType{}, cmp.Or(rule.Message, "failed rule: "+rule.Rule))
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if err := r.properties[name].check(path.Child(name), value[name]); err != nil {
				return err
			}
		}
	case []any:
		for i, item := range value {
			if err := r.items.check(path.Index(i), item); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropNulls takes a field that is null as absent, as the API server does wherever the schema names the field.
func (r *schemaRules) dropNulls(value any) {
	if r == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, property := range r.properties {
			if value[name] == nil {
				delete(value, name)
			}
			property.dropNulls(value[name])
		}
	case []any:
		for _, item := range value {
			r.items.dropNulls(item)
		}
	}
}
