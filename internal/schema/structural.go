package schema

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// structural is one level of a CRD's schema: the shape of a value, its default and its Kubernetes extensions.
type structural struct {
	Properties           map[string]*structural `json:"properties"`
	AdditionalProperties *structural            `json:"additionalProperties"`
	Items                *structural            `json:"items"`
	Default              any                    `json:"default"`

	PreserveUnknownFields bool     `json:"x-kubernetes-preserve-unknown-fields"`
	ListType              string   `json:"x-kubernetes-list-type"`
	ListMapKeys           []string `json:"x-kubernetes-list-map-keys"`
	Rules                 []rule   `json:"x-kubernetes-validations"`
}

// field returns the schema of an object's field, or nil if the schema does not allow for that name.
func (s *structural) field(name string) *structural {
	return cmp.Or(s.Properties[name], s.AdditionalProperties)
}

// walk calls visit for a value, and then for each value inside it that the schema describes.
// visit may add and remove the fields of the object that it is given.
func (s *structural) walk(path *field.Path, value any, visit func(*structural, *field.Path, any)) {
	if s == nil {
		return
	}
	visit(s, path, value)
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			s.field(name).walk(path.Child(name), child, visit)
		}
	case []any:
		for i, item := range value {
			s.Items.walk(path.Index(i), item, visit)
		}
	}
}

// unknownFields returns the sorted paths of the fields that the schema does not have.
func (s *structural) unknownFields(root map[string]any) (paths []string) {
	s.walk(nil, root, func(s *structural, path *field.Path, value any) {
		object, _ := value.(map[string]any)
		for name := range object {
			if s.field(name) == nil && !s.PreserveUnknownFields {
				paths = append(paths, path.Child(name).String())
			}
		}
	})
	slices.Sort(paths)
	return paths
}

// applyDefaults removes the fields that are null, and then sets each absent field that has a default.
func (s *structural) applyDefaults(root map[string]any) {
	s.walk(nil, root, func(s *structural, _ *field.Path, value any) {
		object, isObject := value.(map[string]any)
		if !isObject {
			return
		}
		for name, child := range object {
			if child == nil && s.field(name) != nil {
				delete(object, name)
			}
		}
		for name, property := range s.Properties {
			if object[name] == nil && property.Default != nil {
				object[name] = runtime.DeepCopyJSONValue(property.Default)
			}
		}
	})
}

// checkDuplicates finds the repeated items in lists of type set or map. It reports each once, where it is first repeated.
func (s *structural) checkDuplicates(root map[string]any) (faults field.ErrorList) {
	s.walk(nil, root, func(s *structural, path *field.Path, value any) {
		items, _ := value.([]any)
		seen := map[string]int{}
		for i, item := range items {
			key := s.keyOf(item)
			if key == nil {
				continue
			}
			text, _ := json.Marshal(key) // The key was decoded from JSON, so it can be encoded.
			if seen[string(text)]++; seen[string(text)] == 2 {
				faults = append(faults, field.Duplicate(path.Index(i), key))
			}
		}
	})
	return faults
}

// keyOf returns the part of a list's item that must be unique in the list, or nil if no part must.
func (s *structural) keyOf(item any) any {
	switch object, isObject := item.(map[string]any); {
	case s.ListType == "set":
		return item
	case s.ListType == "map" && isObject:
		key := map[string]any{}
		for _, name := range s.ListMapKeys {
			if value, present := object[name]; present {
				key[name] = value
			}
		}
		return key
	default:
		return nil
	}
}
