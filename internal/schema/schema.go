// Package schema validates a policy and fills in its defaults, as the API server does when the
// policy is created. It reads the schemas from the chart's CRDs.
//
// The API server's own validator is a library too, but it would add a second copy of cel-go and much
// of the server to every program. The tests in integration/schema check that the two agree.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

const (
	// faultsShown is how many faults of one policy an error lists.
	faultsShown = 5
	// longestFault bounds each of them in bytes. A fault may quote a value of any size, and gRPC sends
	// an error in a header, which a client refuses if it is too large.
	longestFault = 1024
)

// Admit fills in a policy's defaults and drops its status, or says why `kubectl apply` would be refused.
func Admit(object *unstructured.Unstructured) error {
	if err := checkType(object); err != nil {
		return err
	}
	crd, err := crdOf(v1alpha1.Kind(object.GetKind()))
	if err != nil {
		return err
	}
	faults := crd.admit(object.Object)
	if len(faults) == 0 {
		return nil
	}
	if more := len(faults) - faultsShown; more > 0 {
		faults = append(faults[:faultsShown], fmt.Sprintf("and %d more", more))
	}
	for i, fault := range faults {
		faults[i] = shorten(fault)
	}
	return errors.New(object.GetKind() + "/" + shorten(object.GetName()) + ": " + strings.Join(faults, "; "))
}

// shorten cuts the middle out of a long fault, because the path is at its start and the reason at its end.
func shorten(text string) string {
	if len(text) <= longestFault {
		return text
	}
	return strings.ToValidUTF8(text[:longestFault/2]+"..."+text[len(text)-longestFault/2:], "")
}

// checkType returns an error if the object's kind and API version are not those of a policy.
func checkType(object *unstructured.Unstructured) error {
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

// admit runs the API server's steps in the API server's order. It returns the faults, sorted, of the
// first step that finds any, because each step assumes that the earlier ones passed.
func (c *crd) admit(object map[string]any) (faults []string) {
	metadata, unknown, err := decodeMetadata(object["metadata"])
	if err != nil {
		return []string{"metadata: " + err.Error()}
	}
	for _, path := range append(unknown, c.root.unknownFields(object)...) {
		faults = append(faults, fmt.Sprintf("unknown field %q", path))
	}
	if len(faults) > 0 {
		return faults
	}
	delete(object, "status")
	c.root.applyDefaults(object)

	invalid := slices.Concat(checkMetadata(metadata, c.namespaced), checkOpenAPI(c.openAPI, object), c.root.checkDuplicates(object))
	if len(invalid) == 0 {
		invalid = c.root.checkRules(object)
	}
	for _, fault := range invalid {
		faults = append(faults, fault.Error())
	}
	slices.Sort(faults)
	return faults
}
