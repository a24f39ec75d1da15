package ownership

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichKeysMayBeWritten(t *testing.T) {
	for key, refusal := range map[string]string{
		"plain":                             "",
		"example.com/gpu":                   "",
		"notk8s.io/gpu":                     "",
		"kubernetes.io":                     "",
		"feature.node.kubernetes.io/pci":    "",
		"x.feature.node.kubernetes.io/pci":  "",
		"readiness.k8s.io/network":          "",
		"kubernetes.io/hostname":            "reserved for Kubernetes",
		"node-role.kubernetes.io/worker":    "reserved for Kubernetes",
		"xfeature.node.kubernetes.io/pci":   "reserved for Kubernetes",
		"k8s.io/x":                          "reserved for Kubernetes",
		"nodemuster.io/record":              "nodemuster's own",
		"override.nodemuster.io/network":    "nodemuster's own",
		"Kubernetes.IO/hostname":            "not a valid key",
		"":                                  "not a valid key",
		"example.com/a/kubernetes.io/hosts": "not a valid key",
	} {
		if err := DefaultAllowedDomains().CheckKey(key); refusal == "" {
			require.NoError(t, err, key)
		} else {
			require.ErrorContains(t, err, refusal, key)
		}
	}
}

func TestTheAutoscalersTaintsAreAllowedByDefault(t *testing.T) {
	for _, kind := range []string{"startup", "ignore", "status"} {
		require.NoError(t, DefaultAllowedDomains().CheckKey(kind+"-taint.cluster-autoscaler.kubernetes.io/gate"))
	}
	require.ErrorContains(t, DefaultAllowedDomains().CheckKey("cluster-autoscaler.kubernetes.io/scale-down-disabled"), "reserved for Kubernetes")
}

func TestNativeResourcesAreRefusedWhateverIsAllowed(t *testing.T) {
	allowed := AllowedDomains{"kubernetes.io", "nodemuster.io"}
	for _, name := range []string{"cpu", "hugepages-2Mi", "kubernetes.io/x", "requests.example.com/x", "nodemuster.io/x"} {
		require.ErrorContains(t, allowed.CheckResource(name), "is reserved", name)
	}
	require.NoError(t, allowed.CheckResource("example.com/nics"))
}
