package schema

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/expr"
)

// eachExpression visits the schema of each field of a Go type that is an Expression, at any depth.
func eachExpression(goType reflect.Type, schema spec.Schema, path string, visit func(path, description string)) {
	switch {
	case goType == reflect.TypeFor[v1alpha1.Expression]():
		visit(path, strings.Join(strings.Fields(schema.Description), " "))
	case goType.Kind() == reflect.Pointer:
		eachExpression(goType.Elem(), schema, path, visit)
	case goType.Kind() == reflect.Slice && schema.Items != nil:
		eachExpression(goType.Elem(), *schema.Items.Schema, path, visit)
	case goType.Kind() == reflect.Struct:
		for field := range goType.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
				eachExpression(field.Type, schema, path, visit)
			} else if child, found := schema.Properties[name]; found {
				eachExpression(field.Type, child, path+"."+name, visit)
			}
		}
	}
}

// `kubectl explain` prints these descriptions, and shows the type of such a field only as a string.
func TestEachExpressionIsExplained(t *testing.T) {
	results := map[string]expr.Result{
		"a bool": expr.Bool, "a string": expr.String, "a map of strings to strings": expr.Labels, "a value that JSON can hold": expr.JSON,
	}
	for _, info := range v1alpha1.Kinds {
		crd, err := crdOf(info.Kind)
		require.NoError(t, err)
		found := 0
		eachExpression(reflect.TypeOf(info.Object), *crd.openAPI, string(info.Kind), func(path, description string) {
			found++
			t.Run(path, func(t *testing.T) {
				assert.Contains(t, description, "CEL expression")
				scope, variables := expr.NodeScope, []string{"devices", "gpus", "nics", "missing", "faults", "pci", "host", "features", "node"}
				if strings.Contains(description, "`device`") {
					scope = expr.DeviceScope
				} else if strings.Contains(description, "`object`") {
					scope, variables = expr.ObjectScope, nil
				}
				for _, variable := range variables {
					assert.Contains(t, description, "`"+variable+"`")
				}

				_, ending, _ := strings.Cut(description, "It must give ")
				result, example, _ := strings.Cut(ending, ". For example: ")
				require.Contains(t, results, result, `the description must end "It must give TYPE. For example: EXPRESSION"`)
				_, err := expr.Compile(example, scope, results[result])
				assert.NoError(t, err, "the example must compile")
			})
		})
		assert.Equal(t, info.Kind != v1alpha1.KindDeviceNetwork, found > 0, "%s has %d expressions", info.Kind, found)
	}
}
