package schema

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func withGracePeriod(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	policy := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: nodemuster.io/v1alpha1, kind: CleanupPolicy, metadata: {name: x},
  spec: {target: {apiVersion: v1, kind: Secret}, nodeName: object.node}}`), policy))
	require.NoError(t, unstructured.SetNestedField(policy.Object, text, "spec", "gracePeriod"))
	return policy
}

func TestADurationThatIsAdmittedDecodesToItsValue(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 720 * time.Hour, "1.5d": 36 * time.Hour, "1d12h30m": 2190 * time.Minute, "0d": 0, "720h0m0s": 720 * time.Hour, "+1.5m": 90 * time.Second, "0": 0,
	} {
		policy := withGracePeriod(t, text)
		require.NoError(t, Admit(policy), text)
		decoded, err := v1alpha1.Decode[v1alpha1.CleanupPolicy](policy)
		require.NoError(t, err, text)
		assert.Equal(t, want, decoded.Spec.GracePeriod.Duration, text)
	}
}

// A duration that reached the planner as zero would delete a node's data at once.
func TestADurationThatCannotBeDecodedIsNotAdmitted(t *testing.T) {
	for _, text := range []string{"", "30", "d", "30D", "30 d", "1w", "-1d", "+1d", ".5d", "1.d", "1d1d", "12h1d", "1d1.5h", "100000d", "30d\n", "9999999h"} {
		policy := withGracePeriod(t, text)
		require.ErrorContains(t, Admit(policy), "must be a duration such as 90s, 10m, 12h or 30d", text)
		_, err := v1alpha1.Decode[v1alpha1.CleanupPolicy](policy)
		assert.ErrorContains(t, err, "is not a duration", text)
	}
}
