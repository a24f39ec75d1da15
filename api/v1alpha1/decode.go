package v1alpha1

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Decode reads an object from the dynamic client into the type P. After an
// error the result still has its metadata and status, so that the fault can be
// reported there.
func Decode[P any](object runtime.Object) (*P, error) {
	fields := object.(*unstructured.Unstructured)
	fields.SetManagedFields(nil)
	decoded := new(P)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields.Object, decoded)
	if err != nil {
		decoded = new(P)
		rest := map[string]any{"metadata": fields.Object["metadata"], "status": fields.Object["status"]}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(rest, decoded)
	}
	return decoded, err
}
