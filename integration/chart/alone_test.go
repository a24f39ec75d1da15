package chart

import (
	"crypto/tls"
	"crypto/x509"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// createCertificates makes the TLS Secrets that a user would, and returns a bundle that vouches for both.
func createCertificates(t *testing.T, c *testenv.Cluster) (bundle string) {
	for _, service := range []rpc.Service{rpc.Planner, rpc.Executor} {
		chain, key, err := cert.GenerateSelfSignedCertKey(service.Name, nil, nil)
		require.NoError(t, err)
		c.Kubectl("create", "secret", "tls", service.Name+"-tls", "--namespace="+testenv.Namespace,
			"--cert="+c.WriteFile("*.crt", string(chain)), "--key="+c.WriteFile("*.key", string(key)))
		certificates, err := cert.ParseCertsPEM(chain)
		require.NoError(t, err)
		authority, err := cert.EncodeCertificates(certificates[1])
		require.NoError(t, err)
		bundle += string(authority)
	}
	return bundle
}

func TestSeparateReleasesRunAloneAndTogetherWithTheUsersCertificates(t *testing.T) {
	cluster := testenv.Start(t)
	cluster.CreateNamespace(testenv.Namespace)
	cluster.CreateReadyNode(corev1.Node{}, "gpu")
	cluster.ApplyPolicy(v1alpha1.KindLabelRule, "nics", "labels: [{key: example.com/nics, valueExpression: string(size(nics))}]")
	bundle := createCertificates(t, cluster)
	machine, err := sriovtest.New(t.TempDir(), sysfstest.GPUServer())
	require.NoError(t, err)
	addresses := map[string]string{"probe": testenv.FreeAddress(), "planner": testenv.FreeAddress(), "executor": testenv.FreeAddress()}
	flags := map[string][]string{
		"probe":       {"--listen=" + addresses["probe"], "--sysroot=" + machine.Root, "--scan-interval=200ms"},
		"provisioner": {"--sysroot=" + machine.Root},
		"planner":     {"--listen=" + addresses["planner"], "--warm-up=0"},
		"executor":    {"--listen=" + addresses["executor"]},
	}

	// start installs or upgrades a release that has one component, and runs its pod until the subtest ends.
	start := func(t *testing.T, component string, helmFlags ...string) {
		c := cluster.For(t)
		helm := func(args ...string) string {
			output, err := c.Exec(t.Context(), "", "helm", append(args, "--namespace="+testenv.Namespace)...)
			require.NoError(t, err)
			return output
		}
		helm(append([]string{
			"upgrade", "--install", component, testenv.Chart(), "--skip-crds",
			"--set=probe.enabled=false,planner.enabled=false,executor.enabled=false", "--set=" + component + ".enabled=true",
			"--set=tls.source=secrets", "--set-file=tls.caBundle=" + c.WriteFile("ca-*.crt", bundle),
		}, helmFlags...)...)
		runPod(t, c, parse(t, helm("get", "manifest", component)), component, "gpu", flags[component]...)
	}

	t.Run("a probe serves its inventory", func(t *testing.T) {
		start(t, "probe")
		conn, err := testenv.Insecure.Dial(rpc.Probe, addresses["probe"])
		require.NoError(t, err)
		defer conn.Close()
		testenv.Eventually(t, func(collect *assert.CollectT) {
			response, err := pb.NewProbeServiceClient(conn).GetInventory(t.Context(), &pb.GetInventoryRequest{})
			require.NoError(collect, err)
			assert.Contains(collect, response.String(), sysfstest.GPUAddress(7))
		})
	})
	t.Run("a planner answers muster", func(t *testing.T) {
		start(t, "planner")
		testenv.Eventually(t, func(collect *assert.CollectT) {
			output, err := cluster.Exec(t.Context(), "", testenv.Binary("muster"), "nodes", "--planner="+addresses["planner"])
			require.NoError(collect, err)
			assert.Contains(collect, output, "\ngpu ")
		})
	})
	t.Run("an executor presents the user's certificate", func(t *testing.T) {
		start(t, "executor")
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM([]byte(bundle)))
		testenv.Eventually(t, func(collect *assert.CollectT) {
			conn, err := tls.Dial("tcp", addresses["executor"], &tls.Config{RootCAs: roots, ServerName: rpc.Executor.Name})
			require.NoError(collect, err)
			require.NoError(collect, conn.Close())
		})
	})
	t.Run("together they label a node and create its virtual functions", func(t *testing.T) {
		start(t, "executor")
		start(t, "planner", "--set=planner.executorAddress="+addresses["executor"])
		start(t, "probe", "--set=probe.plannerAddress="+addresses["planner"])
		start(t, "provisioner", "--set=provisioner.plannerAddress="+addresses["planner"])
		var kernel sync.WaitGroup
		t.Cleanup(kernel.Wait)
		kernel.Go(func() { assert.NoError(t, machine.Watch(t.Context())) })

		c := cluster.For(t)
		c.AwaitLabel("example.com/nics", "9", "gpu")
		c.ApplyPolicy(v1alpha1.KindNICPolicy, "vfs", `sriov: {select: 'device.pciAddress == "`+sysfstest.InfiniBandAddress(0)+`"', numVfs: 2}`)
		c.AwaitLabel("example.com/nics", "11", "gpu")
	})
}
