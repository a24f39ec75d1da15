// Package importer is `muster import`: it turns other controllers' custom resources into policies.
package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/internal/schema"
)

// options are the flags, which supply what the source files do not say.
type options struct {
	// resourcePrefix is sriov-network-operator's, or empty if it was not given.
	resourcePrefix string
	// namespace is the install's, or empty if it is not known.
	namespace string
	takeOver  bool
	dryRun    bool
}

// result is one converted policy, with notes on what could not be carried over.
type result struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     any               `json:"spec"`

	notes []string
	// incomplete is set when a field of the spec was dropped, so that the policy may not mean the same.
	incomplete bool
}

const sriovOperatorVersion = "sriovnetwork.openshift.io/v1"

// converters has an entry for each kind that can be imported.
var converters = map[string]struct {
	apiVersion string
	convert    func(options, []byte) (*result, error)
}{
	nodeFeatureRuleKind: {"nfd.k8s-sigs.io/v1alpha1", options.nodeFeatureRule},
	"NodeReadinessRule": {"readiness.node.x-k8s.io/v1alpha1", options.readinessRule},
	"SriovNetwork":      {sriovOperatorVersion, options.sriovNetwork},
	"SriovIBNetwork":    {sriovOperatorVersion, options.infiniBandNetwork},
	"OVSNetwork":        {sriovOperatorVersion, options.ovsNetwork},
	"HostDeviceNetwork": {"mellanox.com/v1alpha1", options.hostDeviceNetwork},
}

// skipReason says why a document is not one to import, or returns "" if it is.
func skipReason(document *manifest.Document) string {
	_, known := converters[document.GetKind()]
	switch name := filepath.Base(document.File); {
	case known:
		return ""
	case document.GetKind() == "Kustomization" || strings.TrimSuffix(name, filepath.Ext(name)) == "kustomization":
		return "a kustomization's namespace and patches are not applied; to import what it builds, run `kubectl kustomize FOLDER | muster import -f -`"
	case document.GetKind() == "":
		return "it has no kind, so it is not a Kubernetes object"
	default:
		return "import takes only " + strings.Join(slices.Sorted(maps.Keys(converters)), ", ")
	}
}

// convert turns a document that is not skipped into a policy.
func (o options) convert(source *manifest.Document) (*result, error) {
	converter := converters[source.GetKind()]
	if source.GetAPIVersion() != converter.apiVersion {
		return nil, fmt.Errorf("apiVersion must be %s, not %q", converter.apiVersion, source.GetAPIVersion())
	}
	document, err := source.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return converter.convert(o, document)
}

// droppedAnnotations describe the old object, and would mislead on the new one.
var droppedAnnotations = []string{corev1.LastAppliedConfigAnnotation, "operator.sriovnetwork.openshift.io/last-network-namespace"}

// read decodes a document's spec, and starts the policy that it will become.
func read(document []byte, kind v1alpha1.Kind, spec any) (*result, error) {
	source := struct {
		metav1.TypeMeta `json:",inline"`

		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     any               `json:"spec"`
		Status   any               `json:"status"`
	}{Spec: spec}
	unknown, err := strictjson.UnmarshalStrict(document, &source, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, decodeError(err)
	}
	r := &result{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: string(kind)},
		Metadata: metav1.ObjectMeta{
			Name: source.Metadata.Name, Namespace: source.Metadata.Namespace, Labels: source.Metadata.Labels, Annotations: source.Metadata.Annotations,
		},
	}
	maps.DeleteFunc(r.Metadata.Annotations, func(key, _ string) bool { return slices.Contains(droppedAnnotations, key) })
	if len(source.Metadata.OwnerReferences) > 0 {
		r.note("metadata.ownerReferences is dropped: whatever made the old object will not manage this one")
	}
	for _, field := range unknown {
		name := field.(strictjson.FieldError).FieldPath() //nolint:errorlint // The decoder returns them unwrapped.
		if strings.HasPrefix(name, "spec.") {
			r.incomplete = true
			r.note("%s has no counterpart and is dropped, so the policy is a dry run until you have checked it", name)
		} else {
			r.note("%s has no counterpart and is dropped", name)
		}
	}
	return r, nil
}

// decodeError rewords a decoding error in terms of the file's fields instead of Go's types.
func decodeError(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	// Only the last part of the path is kept, because the rest includes the names of embedded Go structs.
	field := cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "it")
	if wrong.Value == "bool" && wrong.Type.Kind() == reflect.String {
		return fmt.Errorf("%s must be text: put it in quotes", field)
	}
	return fmt.Errorf("%s cannot be a JSON %s", field, wrong.Value)
}

// check says why the policy would be refused, or could not be rendered.
func (r *result) check() error {
	var object unstructured.Unstructured
	text, err := json.Marshal(r)
	if err == nil {
		err = object.UnmarshalJSON(text)
	}
	if err == nil {
		err = schema.Admit(&object)
	}
	if spec, isNetwork := r.Spec.(*v1alpha1.DeviceNetworkSpec); isNetwork && err == nil {
		_, err = network.Render(r.Metadata.Name, spec)
	}
	if err != nil {
		return fmt.Errorf("it would make an invalid policy: %w", err)
	}
	return nil
}

func (r *result) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *result) id() string { return r.Kind + " " + path.Join(r.Metadata.Namespace, r.Metadata.Name) }
