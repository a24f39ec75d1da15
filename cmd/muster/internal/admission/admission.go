// Package admission validates and defaults a policy as the API server would: with its libraries, in
// its order, from the chart's CRDs. The libraries are heavy, so no service may link this package.
package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/deploy"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
)

// faultsShown bounds the message about one policy.
const faultsShown = 5

// Server stands in for the API server. Its zero value is ready, and it is for one goroutine.
type Server struct {
	kinds map[v1alpha1.Kind]*kind
}

type kind struct {
	namespaced bool
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

// Admit fills in a policy's defaults, or says why `kubectl apply` would be refused.
func (s *Server) Admit(ctx context.Context, object *unstructured.Unstructured) error {
	if err := preview.CheckType(object); err != nil {
		return err
	}
	k, err := s.kind(v1alpha1.Kind(object.GetKind()))
	if err != nil {
		return err
	}
	faults := k.check(ctx, object)
	if more := len(faults) - faultsShown; more > 0 {
		faults = append(faults[:faultsShown], fmt.Sprintf("and %d more", more))
	}
	if len(faults) > 0 {
		return errors.New(object.GetKind() + "/" + object.GetName() + ": " + strings.Join(faults, "; "))
	}
	return nil
}

func (s *Server) kind(name v1alpha1.Kind) (*kind, error) {
	if known := s.kinds[name]; known != nil {
		return known, nil
	}
	var (
		crd   apiextensionsv1.CustomResourceDefinition
		props apiextensions.JSONSchemaProps
	)
	text, err := deploy.CRD(name)
	if err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return nil, err
	}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	k := &kind{namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped}
	if k.structural, err = schema.NewStructural(&props); err != nil {
		return nil, err
	}
	if k.openAPI, _, err = validation.NewSchemaValidator(&props); err != nil {
		return nil, err
	}
	k.rules = cel.NewValidator(k.structural, true, celconfig.PerCallLimit)
	if s.kinds == nil {
		s.kinds = map[v1alpha1.Kind]*kind{}
	}
	s.kinds[name] = k
	return k, nil
}

func (k *kind) check(ctx context.Context, object *unstructured.Unstructured) (faults []string) {
	fields := object.Object
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(fields, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return []string{"metadata: " + err.Error()}
	}
	unknown = append(unknown, pruning.PruneWithOptions(fields, k.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, path := range unknown {
		faults = append(faults, fmt.Sprintf("unknown field %q", path))
	}
	if len(faults) > 0 {
		return faults
	}
	delete(fields, "status")
	defaulting.PruneNonNullableNullsWithoutDefaults(fields, k.structural)
	defaulting.Default(fields, k.structural)

	// kubectl fills in a namespace where one is needed, and drops it where none is.
	if meta == nil {
		meta = &metav1.ObjectMeta{}
	}
	if !k.namespaced {
		meta.Namespace = ""
	}
	invalid := slices.Concat(
		metavalidation.ValidateObjectMeta(meta, meta.Namespace != "", metavalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, fields, k.openAPI),
		listtype.ValidateListSetsAndMaps(nil, k.structural, fields),
	)
	if len(invalid) == 0 {
		invalid, _ = k.rules.Validate(ctx, nil, k.structural, fields, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, fault := range invalid {
		faults = append(faults, fault.Error())
	}
	slices.Sort(faults)
	return faults
}
