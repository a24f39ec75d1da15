package schema

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/deploy"
)

// crd is what validation needs of one kind's CustomResourceDefinition. It never changes once it is read.
type crd struct {
	namespaced bool
	// openAPI and root are the same schema. The first is for kube-openapi's validator, and the
	// second for the Kubernetes extensions, which that validator ignores.
	openAPI *spec.Schema
	root    *structural
}

// crds holds a function for each kind that reads the kind's CRD once. Reading is put off until a
// policy of that kind arrives, because most planners are never asked for a plan.
var crds sync.Map

func crdOf(kind v1alpha1.Kind) (*crd, error) {
	read, _ := crds.LoadOrStore(kind, sync.OnceValues(func() (*crd, error) { return readCRD(kind) }))
	return read.(func() (*crd, error))()
}

func readCRD(kind v1alpha1.Kind) (*crd, error) {
	text, err := deploy.CRD(kind)
	if err != nil {
		return nil, err
	}
	c := &crd{namespaced: kind.Info().Namespaced}
	if c.openAPI, err = decodeSchema[spec.Schema](text); err == nil {
		c.root, err = decodeSchema[structural](text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the CRD of %s: %w", kind, err)
	}
	setIntOrStringTypes(c.openAPI)
	// A CRD does not list the fields of metadata, so decodeMetadata checks those.
	c.root.Properties["metadata"] = &structural{PreserveUnknownFields: true}
	return c, nil
}

// decodeSchema returns the schema of a CRD's only version.
func decodeSchema[Schema any](text []byte) (*Schema, error) {
	var crd struct {
		Spec struct {
			Versions [1]struct {
				Schema struct {
					OpenAPIV3Schema Schema `json:"openAPIV3Schema"`
				} `json:"schema"`
			} `json:"versions"`
		} `json:"spec"`
	}
	text, err := yaml.ToJSON(text)
	if err == nil {
		err = json.Unmarshal(text, &crd)
	}
	return &crd.Spec.Versions[0].Schema.OpenAPIV3Schema, err
}
