package preview

import (
	"errors"
	"fmt"
	"sync"

	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/deploy"
	"github.com/nodemuster/nodemuster/services/policy"
)

// form is what a kind of policy must look like.
type form struct {
	schema func() (*spec.Schema, error)
	empty  func() any
}

var forms = map[policy.Kind]form{
	policy.KindLabelRule:     formOf[policy.LabelRule](policy.KindLabelRule),
	policy.KindDevicePool:    formOf[policy.DevicePool](policy.KindDevicePool),
	policy.KindReadinessRule: formOf[policy.ReadinessRule](policy.KindReadinessRule),
	policy.KindCleanupPolicy: formOf[policy.CleanupPolicy](policy.KindCleanupPolicy),
	policy.KindDeviceNetwork: formOf[policy.DeviceNetwork](policy.KindDeviceNetwork),
}

func formOf[P any](kind policy.Kind) form {
	return form{empty: func() any { return new(P) }, schema: sync.OnceValues(func() (*spec.Schema, error) {
		var crd struct {
			Spec struct {
				Versions [1]struct {
					Schema struct{ OpenAPIV3Schema *spec.Schema }
				}
			}
		}
		text, err := deploy.CRD(kind)
		if err == nil {
			err = yaml.Unmarshal(text, &crd)
		}
		return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, err
	})}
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
	case !policy.Kind(object.GetKind()).Known():
		return fmt.Errorf("kind %q is not LabelRule, DevicePool, ReadinessRule, CleanupPolicy or DeviceNetwork", object.GetKind())
	case object.GetAPIVersion() != policy.GroupVersion.String():
		return fmt.Errorf("apiVersion must be %s, not %q", policy.GroupVersion, object.GetAPIVersion())
	default:
		return nil
	}
}

// checkSchema refuses unknown fields and whatever breaks the CRD's OpenAPI schema. The CRD's CEL rules
// take the API server's own libraries, which are too heavy for the planner; muster runs those first.
func checkSchema(object *unstructured.Unstructured) error {
	if err := CheckType(object); err != nil {
		return err
	}
	if object.GetName() == "" {
		return errors.New("metadata.name is required")
	}
	delete(object.Object, "status")
	form := forms[policy.Kind(object.GetKind())]
	schema, err := form.schema()
	if err == nil {
		// The first fault is enough, and bounds the message.
		if faults := validate.NewSchemaValidator(schema, nil, "", strfmt.Default).Validate(object.Object).Errors; len(faults) > 0 {
			err = faults[0]
		} else {
			err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, form.empty(), true)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", identify(object), err)
	}
	return nil
}
