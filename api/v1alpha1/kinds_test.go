package v1alpha1_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/deploy"
	"github.com/nodemuster/nodemuster/internal/examples"
)

func TestTheSchemeDecodesAndCopiesEveryExample(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for _, example := range examples.Policies(t, "../../deploy/examples") {
		text, err := example.MarshalJSON()
		require.NoError(t, err)
		policy, kind, err := decoder.Decode(text, nil, nil)
		require.NoError(t, err)
		assert.IsType(t, v1alpha1.Kind(kind.Kind).New(), policy)
		assert.Equal(t, policy, policy.DeepCopyObject())
	}
}

func TestTheTableAgreesWithTheCRDs(t *testing.T) {
	for _, info := range v1alpha1.Kinds {
		var crd struct {
			Spec struct {
				Scope string
				Names struct{ Kind v1alpha1.Kind }
			}
		}
		text, err := deploy.CRD(info.Kind)
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(text, &crd))
		assert.Equal(t, info.Kind, crd.Spec.Names.Kind)
		assert.Equal(t, info.Namespaced, crd.Spec.Scope == "Namespaced", info.Kind)
	}
}
