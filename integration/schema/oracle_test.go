package schema

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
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
)

// oracle validates one kind with the API server's own libraries, in the API server's order.
type oracle struct {
	namespaced bool
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

func newOracle(t *testing.T, name v1alpha1.Kind) *oracle {
	t.Helper()
	var (
		crd   apiextensionsv1.CustomResourceDefinition
		props apiextensions.JSONSchemaProps
	)
	text, err := deploy.CRD(name)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &crd))
	require.NoError(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil))
	k := &oracle{namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped}
	k.structural, err = schema.NewStructural(&props)
	require.NoError(t, err)
	k.openAPI, _, err = validation.NewSchemaValidator(&props)
	require.NoError(t, err)
	k.rules = cel.NewValidator(k.structural, true, celconfig.PerCallLimit)
	return k
}

// admit fills in an object's defaults, and returns all of its faults.
func (k *oracle) admit(ctx context.Context, object *unstructured.Unstructured) (faults []string) {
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
