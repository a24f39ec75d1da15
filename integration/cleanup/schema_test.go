package cleanup

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func testSchema(t *testing.T, c *testenv.Cluster) {
	f := newFixture(t, c)
	f.addPolicy("")
	try := func(fields string) (*unstructured.Unstructured, error) {
		patch, err := yaml.YAMLToJSON([]byte("spec: {" + fields + "}"))
		require.NoError(t, err)
		return f.policies.Client.Patch(t.Context(), f.name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	}
	for fields, want := range map[string]string{
		`target: {apiVersion: v1, kind: Node}`:                                          "never cleaned up",
		`target: {apiVersion: v1, kind: Namespace}`:                                     "never cleaned up",
		`target: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}`: "never cleaned up",
		`target: {apiVersion: /v1, kind: Node}`:                                         "spec.target.apiVersion",
		`target: {namespaces: []}`:                                                      "at least 1 items",
		`nodeName: null`:                                                                "exactly one of nodeName and hostname",
		`hostname: object.spec.host`:                                                    "exactly one of nodeName and hostname",
		`nodeName: ""`:                                                                  "at least 1 chars",
		`mode: Never`:                                                                   "Unsupported value",
		`gracePeriod: 1w`:                                                               "must be a duration",
		`cloudGracePeriod: -1m`:                                                         "not negative",
		`maxMissingNodes: 101%`:                                                         "from 0% to 100%",
		`deleteClaim: true`:                                                             "only for PersistentVolumes",
	} {
		_, err := try(fields)
		require.ErrorContains(t, err, want, fields)
	}

	stored, err := try("cloudProviders: []")
	require.NoError(t, err)
	decoded, err := v1alpha1.Decode[v1alpha1.CleanupPolicy](stored)
	require.NoError(t, err)
	assert.Equal(t, []string{}, decoded.Spec.CloudProviders, "no cloud must not turn into the default clouds")
}
