//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const (
	releaseVariable = "NODEMUSTER_OLD_RELEASE"
	scanInterval    = time.Second

	networkReady, tested = "example.com/NetworkReady", "example.com/Tested"
)

// fixture is a fleet with a real probe on each node. Its Bin is that of the release whose planner runs.
type fixture struct {
	*testenv.Cluster

	t                 *testing.T
	planner, executor *testenv.Service
	nodes             []*node
}

type node struct {
	*fixture
	scenario

	tree  *sysfstest.Tree
	probe *testenv.Service
}

// startOldRelease returns a fleet whose nodes are all open, under the old release's CRDs, programs and examples.
func startOldRelease(t *testing.T) *fixture {
	old := os.Getenv(releaseVariable)
	require.True(t, filepath.IsAbs(old), "set %s to the absolute path of a folder with the last release's bin/ and deploy/", releaseVariable)
	f := &fixture{Cluster: testenv.Start(t), t: t}
	f.Bin = filepath.Join(old, "bin")
	f.InstallCRDs(filepath.Join(old, "deploy", "chart", "crds"))

	apply := []string{"apply", "--filename=" + filepath.Join("testdata", "policies.yaml")}
	for _, pattern := range []string{"gate-*.yaml", "*-labels.yaml", "pool-*.yaml"} {
		examples, _ := filepath.Glob(filepath.Join(old, "deploy", "examples", pattern))
		require.NotEmpty(t, examples, pattern)
		for _, example := range examples {
			apply = append(apply, "--filename="+example)
		}
	}
	f.Kubectl(apply...)
	// Waits and caps would hide a wrong decision from the watch.
	for _, gate := range []string{"gpu-infiniband", "network"} {
		f.Policies(v1alpha1.KindReadinessRule).Patch(gate, `spec: {failAfter: null, recoverAfter: null, maxUnavailable: 100%}`)
	}

	for _, s := range scenarios() {
		if s.machine == nil {
			s.machine = sysfstest.GPUServer()
		}
		n := &node{fixture: f, scenario: s, tree: testenv.WriteMachine(t, s.machine)}
		f.CreateReadyNode(corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: s.name, BootID: "first"}}}, s.name)
		n.reportConditions()
		f.nodes = append(f.nodes, n)
	}
	f.planner, f.executor = f.StartServices("--warm-up=0")
	for _, n := range f.nodes {
		n.startProbe(f.Cluster)
	}
	f.settle(time.Time{})
	for _, n := range f.nodes {
		n.awaitClosed(nil)
	}
	return f
}

func (n *node) startProbe(release *testenv.Cluster) {
	n.probe = release.StartProbe(n.name, "--planner="+n.planner.Address, "--sysroot="+n.tree.Root, "--scan-interval="+scanInterval.String())
}

func (n *node) reportConditions() {
	for _, condition := range []string{networkReady, tested} {
		n.PatchNodes(fmt.Sprintf(`{"status": {"conditions": [{"type": %q, "status": "True", "lastHeartbeatTime": %q}]}}`, condition, time.Now().Format(time.RFC3339)), n.name)
	}
}

// awaitClosed waits until the node has exactly these taints, each named by the last part of its key.
func (n *node) awaitClosed(want []string) {
	n.t.Helper()
	n.AwaitNodes(fmt.Sprint("the taints ", want), func(live *corev1.Node) bool {
		var have []string
		for _, taint := range live.Spec.Taints {
			have = append(have, path.Base(taint.Key))
		}
		slices.Sort(have)
		return slices.Equal(want, have)
	}, n.name)
}

// settle waits until the planner has acted on a report from every node that came after a time.
func (f *fixture) settle(after time.Time) {
	f.t.Helper()
	planner := pb.NewPlannerServiceClient(f.Dial(f.planner))
	for _, n := range f.nodes {
		testenv.Eventually(f.t, func(t *assert.CollectT) {
			asked := time.Now()
			response, err := planner.GetNode(f.t.Context(), &pb.GetNodeRequest{Name: n.name})
			require.NoError(t, err)
			age := response.GetNode().GetInventoryAge()
			require.True(t, age != nil && asked.Add(-age.AsDuration()).After(after), "%s has not reported", n.name)
		})
	}
	f.CatchUp(f.planner)
}

// upgradePlanner applies the new CRDs, and replaces the executor and the planner.
func (f *fixture) upgradePlanner() {
	f.InstallCRDs(filepath.Join(testenv.Chart(), "crds"))
	require.NoError(f.t, f.planner.Stop())
	require.NoError(f.t, f.executor.Stop())
	f.Bin = testenv.Binary("")
	address := f.planner.Address
	f.planner, f.executor = f.StartServices("--listen=" + address)
	f.planner.Address = address
	f.settle(time.Time{})
}

func (f *fixture) upgradeProbes() {
	present := f.For(f.t)
	present.Bin = testenv.Binary("")
	for _, n := range f.nodes {
		require.NoError(f.t, n.probe.Stop())
	}
	stopped := time.Now()
	for _, n := range f.nodes {
		n.startProbe(present)
	}
	f.settle(stopped)
}
