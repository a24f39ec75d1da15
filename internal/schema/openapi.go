package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// checkOpenAPI checks types, required fields, enums, patterns and bounds, with the library that the API server uses.
func checkOpenAPI(schema *spec.Schema, object map[string]any) (faults field.ErrorList) {
	for _, err := range validate.NewSchemaValidator(schema, nil, "", strfmt.Default).Validate(object).Errors {
		if fault, ok := errors.AsType[*openapierrors.Validation](err); ok {
			faults = append(faults, fieldError(fault))
		} else {
			faults = append(faults, field.Invalid(nil, "", err.Error()))
		}
	}
	return faults
}

// fieldError puts one of kube-openapi's errors into the words that kubectl would show.
func fieldError(fault *openapierrors.Validation) *field.Error {
	path := field.NewPath(strings.TrimPrefix(fault.Name, "."))
	limit, _ := fault.Valid.(int64)
	switch fault.Code() {
	case openapierrors.RequiredFailCode:
		return field.Required(path, "")
	case openapierrors.EnumFailCode:
		var choices []string
		for _, choice := range fault.Values {
			choices = append(choices, fmt.Sprint(choice))
		}
		return field.NotSupported(path, fault.Value, choices)
	case openapierrors.TooLongFailCode:
		return field.TooLong(path, nil, int(limit))
	case openapierrors.MaxItemsFailCode, openapierrors.TooManyPropertiesCode:
		count, _ := fault.Value.(int64)
		return field.TooMany(path, int(count), int(limit))
	default:
		return field.Invalid(path, cmp.Or[any](fault.Value, ""), fault.Error())
	}
}

// setIntOrStringTypes gives both types to each x-kubernetes-int-or-string field, so that the error
// for a value of a third type names the two that are allowed.
func setIntOrStringTypes(schema *spec.Schema) {
	if either, _ := schema.Extensions.GetBool("x-kubernetes-int-or-string"); either {
		schema.Type, schema.AnyOf = spec.StringOrArray{"integer", "string"}, nil
	}
	for name, property := range schema.Properties {
		setIntOrStringTypes(&property)
		schema.Properties[name] = property
	}
	if schema.Items != nil {
		setIntOrStringTypes(schema.Items.Schema)
	}
}
