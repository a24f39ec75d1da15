package query

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// fixture is a small fleet under a real planner and executor:
//
//	gpu-1 to gpu-3   eight GPUs, in block a
//	gpu-4, gpu-5     eight GPUs, in block b
//	cpu-1            SR-IOV NICs
//	new-1            no probe
type fixture struct {
	*testenv.Cluster

	t       *testing.T
	planner *testenv.Service
	client  pb.PlannerServiceClient
	probes  *simulate.Fleet
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Cluster: testenv.Start(t), t: t}
	f.InstallCRDs(testenv.MultusCRD)
	blocks := map[string]string{"gpu-1": "a", "gpu-2": "a", "gpu-3": "a", "gpu-4": "b", "gpu-5": "b", "cpu-1": "", "new-1": ""}
	for name, block := range blocks {
		node := corev1.Node{Status: corev1.NodeStatus{Capacity: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}}}
		if block != "" {
			node.Labels = map[string]string{"example.com/block": block}
		}
		f.CreateReadyNode(node, name)
	}
	f.planner, _ = f.StartServices("--warm-up=0")
	require.NoError(t, f.planner.WaitReady(t.Context()))
	f.client = pb.NewPlannerServiceClient(f.Dial(f.planner))
	f.probes = testenv.SimulateProbes(t, f.planner.Address, testenv.Insecure)
	f.report(testenv.Inventory(t, sysfstest.GPUServer()), "gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5")
	f.report(testenv.Inventory(t, sysfstest.SRIOVHost()), "cpu-1")
	return f
}

// report makes the nodes report an inventory, and waits until the planner has it.
func (f *fixture) report(inventory *pb.Inventory, names ...string) {
	for _, device := range inventory.GetDevices() {
		// Names come from the test machine's pci.ids, if it has one.
		if device.VendorName, device.ProductName = "", ""; device.GetGpu() != nil {
			device.ProductName = "H100 SXM5 80GB"
		}
	}
	for _, name := range names {
		own := simulate.ForNode(inventory, name)
		require.NoError(f.t, f.probes.Set(name, own))
		f.await(name, func(node *pb.GetNodeResponse) bool { return proto.Equal(node.GetNode().GetInventory(), own) })
	}
}

func (f *fixture) await(name string, holds func(*pb.GetNodeResponse) bool) {
	f.t.Helper()
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		node, err := f.client.GetNode(f.t.Context(), &pb.GetNodeRequest{Name: name})
		require.NoError(t, err)
		assert.True(t, holds(node), "%s: %v", name, node.GetVerdicts())
	})
}

// awaitIdle waits until the planner has the three rules of policies.yaml, and nothing is left to do.
func (f *fixture) awaitIdle() {
	f.t.Helper()
	f.await("gpu-1", func(node *pb.GetNodeResponse) bool { return len(node.GetVerdicts()) == 3 })
	for _, name := range []string{"gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5", "cpu-1", "new-1"} {
		f.await(name, func(node *pb.GetNodeResponse) bool {
			return len(node.GetPending()) == 0 && node.GetNode().GetKubernetes().GetResourceVersion() == f.Node(name).ResourceVersion &&
				!slices.ContainsFunc(node.GetVerdicts(), func(v *pb.Verdict) bool { return v.GetState() == pb.Verdict_STATE_PENDING })
		})
	}
}

// muster returns all that the command prints, and its exit code. It runs in testdata.
func (f *fixture) muster(args ...string) (string, int) {
	f.t.Helper()
	command := exec.CommandContext(f.t.Context(), testenv.Binary("muster"), args...)
	if !slices.Contains([]string{"accept", "approve", "override", "release"}, args[0]) && !slices.Contains(args, "--snapshot") {
		command.Args = slices.Insert(command.Args, 2, "--insecure", "--planner="+f.planner.Address)
	}
	var printed strings.Builder
	command.Dir, command.Env, command.Stdout, command.Stderr = "testdata", []string{"KUBECONFIG=" + f.Kubeconfig}, &printed, &printed
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(f.t, err)
	}
	return printed.String(), command.ProcessState.ExitCode()
}

func (f *fixture) mustMuster(args ...string) string {
	f.t.Helper()
	printed, code := f.muster(args...)
	require.Zero(f.t, code, printed)
	return printed
}

func fallsOff(tree *sysfstest.Tree) error { return tree.FallOffBus(sysfstest.GPUAddress(3)) }
func vanishes(tree *sysfstest.Tree) error { return tree.Remove(sysfstest.GPUAddress(3)) }
