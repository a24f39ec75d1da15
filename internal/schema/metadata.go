package schema

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// decodeMetadata returns an object's metadata, and the paths of the fields in it that ObjectMeta does not have.
func decodeMetadata(value any) (metadata metav1.ObjectMeta, unknown []string, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return metadata, nil, err
	}
	faults, err := kjson.UnmarshalStrict(text, &metadata, kjson.DisallowUnknownFields)
	for _, fault := range faults {
		unknown = append(unknown, "metadata."+fault.(kjson.FieldError).FieldPath()) //nolint:errorlint // The decoder returns them unwrapped.
	}
	return metadata, unknown, err
}

// checkMetadata validates the name, the labels and the rest. A namespace is never missing or out of
// place, because kubectl fills one in for a namespaced kind and drops it for any other.
func checkMetadata(metadata metav1.ObjectMeta, namespaced bool) field.ErrorList {
	if !namespaced {
		metadata.Namespace = ""
	}
	return validation.ValidateObjectMeta(&metadata, metadata.Namespace != "", validation.NameIsDNSSubdomain, field.NewPath("metadata"))
}
