package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestASecondInstallIsRefusedByHelmAndTakesOverIfApplied(t *testing.T) {
	c := testenv.Start(t)
	c.Install()
	first, executor := c.StartServices("--warm-up=0")
	c.AwaitMetric(first, "nodemuster_leader 1")

	c.CreateNamespace("second")
	_, err := c.Exec(t.Context(), "", "helm", "install", "nodemuster", testenv.Chart(), "--namespace=second", "--skip-crds")
	require.ErrorContains(t, err, "cannot be imported into the current release")

	manifests, err := c.Exec(t.Context(), "", "helm", "template", "nodemuster", testenv.Chart(), "--namespace=second", "--kube-version=1.34.0")
	require.NoError(t, err)
	c.Apply(manifests)
	kubeconfig := c.KubeconfigFor(&api.AuthInfo{Token: c.Kubectl("create", "token", "nodemuster-planner", "--namespace=second")})
	second := c.Run(testenv.Binary("muster-planner"), "--kubeconfig="+kubeconfig, "--namespace=second", "--insecure",
		"--listen="+testenv.FreeAddress(), "--metrics-listen="+testenv.FreeAddress(), "--executor="+executor.Address)

	// The first install has lost its cluster-wide rights, and must not keep the second waiting for ever.
	testenv.Eventually(t, func(t *assert.CollectT) { require.Contains(t, second.Log(), "took the Lease") })
	assert.Contains(t, first.Log(), "stopped dispatching")
	assert.Contains(t, first.Log(), "grants that to the install in the namespace second")
}
