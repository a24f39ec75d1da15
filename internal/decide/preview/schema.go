package preview

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/deploy"
)

// form is what a kind of policy must look like.
type form struct {
	schema *spec.Schema
	rules  *schemaRules
	kind   v1alpha1.Kind
}

// forms caches the result of readForm for each kind.
var forms sync.Map

func formOf(kind v1alpha1.Kind) (form, error) {
	read, _ := forms.LoadOrStore(kind, sync.OnceValues(func() (form, error) { return readForm(kind) }))
	return read.(func() (form, error))()
}

func readForm(kind v1alpha1.Kind) (form, error) {
	var crd struct {
		Spec struct {
			Versions [1]struct {
				Schema struct{ OpenAPIV3Schema spec.Schema }
			}
		}
	}
	f := form{schema: &crd.Spec.Versions[0].Schema.OpenAPIV3Schema, kind: kind}
	text, err := deploy.CRD(kind)
	if err == nil {
		err = yaml.Unmarshal(text, &crd)
	}
	if err == nil {
		f.rules, err = compileRules(f.schema)
	}
	return f, err
}

// check returns the first fault, which is enough and bounds the message.
func (f form) check(fields map[string]any) error {
	delete(fields, "status")
	f.rules.dropNulls(fields)
	if faults := validate.NewSchemaValidator(f.schema, nil, "", strfmt.Default).Validate(fields).Errors; len(faults) > 0 {
		// They come in the order of a map.
		return slices.MinFunc(faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	if err := f.rules.check(nil, fields); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, f.kind.New(), true)
}

// toObject goes through JSON, which turns a Struct's whole numbers back into integers.
func toObject(fields *structpb.Struct) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	text, err := fields.MarshalJSON()
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(text, &object.Object)
	}
	return object, err
}

// CheckType says why an object is not a policy, if it is not.
func CheckType(object *unstructured.Unstructured) error {
	switch {
	case !v1alpha1.Kind(object.GetKind()).Known():
		var names []string
		for _, info := range v1alpha1.Kinds {
			names = append(names, string(info.Kind))
		}
		return fmt.Errorf("kind %q is not %s or %s", object.GetKind(), strings.Join(names[:len(names)-1], ", "), names[len(names)-1])
	case object.GetAPIVersion() != v1alpha1.GroupVersion.String():
		return fmt.Errorf("apiVersion must be %s, not %q", v1alpha1.GroupVersion, object.GetAPIVersion())
	default:
		return nil
	}
}

// checkSchema refuses unknown fields, and whatever breaks the CRD's schema or its rules.
func checkSchema(object *unstructured.Unstructured) error {
	if err := CheckType(object); err != nil {
		return err
	}
	if object.GetName() == "" {
		return errors.New("metadata.name is required")
	}
	f, err := formOf(v1alpha1.Kind(object.GetKind()))
	if err == nil {
		err = f.check(object.Object)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", identify(object), err)
	}
	return nil
}
