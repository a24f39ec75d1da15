package edit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func TestPolicyNamesAreReadAsKubectlReadsThem(t *testing.T) {
	for text, want := range map[string]v1alpha1.Kind{
		"LabelRule/a.b":                            v1alpha1.KindLabelRule,
		"LABELRULES/a.b":                           v1alpha1.KindLabelRule,
		"devicepool.nodemuster.io/a.b":             v1alpha1.KindDevicePool,
		"cleanuppolicies.nodemuster.io/a.b":        v1alpha1.KindCleanupPolicy,
		"ReadinessRule.v1alpha1.nodemuster.io/a.b": v1alpha1.KindReadinessRule,
	} {
		kind, name, err := parsePolicyName(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, kind)
		assert.Equal(t, "a.b", name)
	}
	for text, refusal := range map[string]string{
		"gpus":                    `"gpus" is not KIND/NAME`,
		"LabelRule/":              `"LabelRule/" is not KIND/NAME`,
		"LabelRule/a/b":           `"LabelRule/a/b" is not KIND/NAME`,
		"labelrule.example.com/a": `"labelrule.example.com" is not a kind that can be approved`,
		"DeviceNetwork/a":         "those are LabelRule, DevicePool, ReadinessRule, NICPolicy, CleanupPolicy",
	} {
		_, _, err := parsePolicyName(text)
		assert.ErrorContains(t, err, refusal)
	}
}
