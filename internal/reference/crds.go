package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func writeCRDs(p *page) error {
	p.block("# Policy fields")
	paths, err := filepath.Glob("deploy/chart/crds/*.yaml")
	if err != nil {
		return err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, version := range crd.Spec.Versions {
			schema := version.Schema.OpenAPIV3Schema
			p.block("## %s", crd.Spec.Names.Kind)
			p.block("%s", prose(schema.Description))
			p.block("API version `%s/%s`, scope %s.", crd.Spec.Group, version.Name, crd.Spec.Scope)
			p.table("Field", "Type", "Meaning", "Rules")
			writeFields(p, "spec", schema.Properties["spec"], false)
			writeFields(p, "status", schema.Properties["status"], false)
		}
	}
	return nil
}

func writeFields(p *page, path string, field apiextensionsv1.JSONSchemaProps, required bool) {
	kind, inner, innerPath := typeOf(field), field, path
	if field.Items != nil {
		inner, innerPath = *field.Items.Schema, path+"[]"
		kind = "list of " + typeOf(inner)
	}
	// Label selectors and conditions are Kubernetes' own types, so their fields are not listed.
	_, selector := inner.Properties["matchLabels"]
	if selector {
		kind = "label selector"
	}
	p.row(code(path), kind, prose(field.Description), strings.Join(rulesOf(field, required), "; "))
	if selector || path == "status.conditions" {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(inner.Properties)) {
		writeFields(p, innerPath+"."+name, inner.Properties[name], slices.Contains(inner.Required, name))
	}
}

func typeOf(field apiextensionsv1.JSONSchemaProps) string {
	if field.XIntOrString {
		return "integer or string"
	}
	return cmp.Or(field.Type, "any")
}

func rulesOf(field apiextensionsv1.JSONSchemaProps, required bool) (rules []string) {
	if required {
		rules = append(rules, "required")
	}
	if field.Default != nil {
		rules = append(rules, "default "+code(string(field.Default.Raw)))
	}
	var choices []string
	for _, choice := range field.Enum {
		choices = append(choices, strings.Trim(string(choice.Raw), `"`))
	}
	if choices != nil {
		rules = append(rules, "one of "+code(choices...))
	}
	rules = slices.Concat(rules, limit("at least %v", field.Minimum), limit("at most %v", field.Maximum),
		limit("up to %v characters", field.MaxLength), limit("up to %v items", field.MaxItems))
	for _, validation := range field.XValidations {
		rules = append(rules, cmp.Or(prose(validation.Message), code(validation.Rule)))
	}
	return rules
}

func limit[Number int64 | float64](format string, bound *Number) []string {
	if bound == nil {
		return nil
	}
	return []string{fmt.Sprintf(format, int64(*bound))}
}
