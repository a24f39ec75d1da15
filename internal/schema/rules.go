package schema

import (
	"cmp"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodemuster/nodemuster/internal/expr"
)

// rule is one compiled entry of x-kubernetes-validations.
type rule struct {
	program *expr.Program
	message string
}

// UnmarshalJSON compiles the rule as it is read.
func (r *rule) UnmarshalJSON(text []byte) (err error) {
	var entry struct{ Rule, Message string }
	if err := json.Unmarshal(text, &entry); err != nil {
		return err
	}
	r.message = cmp.Or(entry.Message, "failed rule: "+entry.Rule)
	// Every policy is checked as if it were being created, so oldSelf is always an empty optional.
	source := "cel.bind(self, object.self, cel.bind(oldSelf, object.?oldSelf, " + entry.Rule + "))"
	if r.program, err = expr.Compile(source, expr.ObjectScope, expr.Bool); err != nil {
		return fmt.Errorf("the rule %q: %w", entry.Rule, err)
	}
	return nil
}

// checkRules runs the CEL rules at every level of an object, which must already have the right types.
func (s *structural) checkRules(root map[string]any) (faults field.ErrorList) {
	s.walk(nil, root, func(s *structural, path *field.Path, value any) {
		for _, rule := range s.Rules {
			// A rule that ends in an error, as on a duration that does not parse, counts as broken.
			if holds, _ := rule.program.Bool(&expr.Input{Object: map[string]any{"self": value}}); !holds {
				faults = append(faults, field.Invalid(path, shown(value), rule.message))
			}
		}
	})
	return faults
}

// shown returns what a message quotes of a value. An object or a list is too long to quote.
func shown(value any) any {
	switch value.(type) {
	case map[string]any, []any:
		return field.OmitValueType{}
	default:
		return value
	}
}
