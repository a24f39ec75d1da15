//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// The script isolate gives the machine this name and address.
const (
	nodeName    = "e2e"
	nodeAddress = "10.99.0.1"
)

// startNode starts a whole cluster of one node, with the images that `make e2e` built.
func startNode(t *testing.T) *testenv.Cluster {
	require.Equal(t, "1", os.Getenv("NODEMUSTER_ISOLATED"), "a kubelet takes over its machine: run this through `make e2e`")
	c := testenv.Start(t,
		"--bind-address=0.0.0.0", "--advertise-address="+nodeAddress, "--endpoint-reconciler-type=lease",
		"--disable-admission-plugins=", "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
		"--kubelet-preferred-address-types=InternalIP")
	config := func(name string) string { return filepath.Join(testenv.Root(), "integration", "e2e", "node", name) }

	require.NoError(t, os.CopyFS("/run/cni-config", os.DirFS(config("cni"))))
	c.Run("containerd", "--config="+config("containerd.toml"))
	c.Run("kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--root-ca-file="+filepath.Join(c.Dir, "apiserver.crt"), "--flex-volume-plugin-dir=/run/volume-plugins")
	c.StartScheduler()
	serveDNS(t, c.Client)

	images, err := filepath.Glob(filepath.Join(testenv.Root(), ".cache", "e2e", "*.tar"))
	require.NoError(t, err)
	require.NotEmpty(t, images)
	for _, image := range images {
		_, err := c.Exec(t.Context(), "", "ctr", "--connect-timeout=1m", "--namespace=k8s.io", "images", "import", image)
		require.NoError(t, err)
	}

	kubeconfig := c.Impersonate("system:node:"+nodeName, "system:nodes")
	c.Run("kubelet", "--kubeconfig="+kubeconfig, "--config="+config("kubelet.yaml"), "--node-ip="+nodeAddress)
	c.Kubectl("wait", "--for=create", "node/"+nodeName, "--timeout=2m")
	c.Run("kube-proxy", "--kubeconfig="+c.Kubeconfig, "--oom-score-adj=0", "--conntrack-max-per-core=0",
		"--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	c.Kubectl("wait", "--for=condition=Ready", "node/"+nodeName, "--timeout=2m")
	return c
}
