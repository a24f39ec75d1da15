package query

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// rig is a small fleet under a real planner and executor:
//
//	gpu-1 to gpu-3   eight GPUs, in block a
//	gpu-4, gpu-5     eight GPUs, in block b
//	cpu-1            SR-IOV NICs
//	new-1            no probe
type rig struct {
	*clustertest.Cluster

	t       *testing.T
	planner *testenv.Service
	client  pb.PlannerServiceClient
	probes  *simulate.Fleet
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{Cluster: clustertest.Start(t), t: t}
	r.InstallCRDs(filepath.Join(testenv.Root(), "integration", "network", "testdata", "multus-crd.yaml"))
	blocks := map[string]string{"gpu-1": "a", "gpu-2": "a", "gpu-3": "a", "gpu-4": "b", "gpu-5": "b", "cpu-1": "", "new-1": ""}
	for name, block := range blocks {
		r.addNode(name, block)
	}
	r.planner = r.StartPlanner("--executor="+r.StartExecutor().Address, "--warm-up=0")
	require.NoError(t, r.planner.WaitReady(t.Context()))
	r.client = pb.NewPlannerServiceClient(r.Dial(r.planner))
	r.probes = simulate.NewFleet(func(extra ...grpc.DialOption) (*grpc.ClientConn, error) {
		return (&rpc.ClientOptions{Insecure: true}).Dial(rpc.Planner, r.planner.Address, extra...)
	})
	t.Cleanup(r.probes.Close)
	r.report(sysfstest.GPUServer(), nil, "gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5")
	r.report(sysfstest.SRIOVHost(), nil, "cpu-1")
	return r
}

func (r *rig) addNode(name, block string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Capacity = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}
	if block != "" {
		node.Labels = map[string]string{"example.com/block": block}
	}
	_, err := r.Client.CoreV1().Nodes().Create(r.t.Context(), node, metav1.CreateOptions{})
	require.NoError(r.t, err)
	r.patchNode(name, `{"spec": {"taints": null}}`)
}

func (r *rig) patchNode(name, patch string, subresource ...string) {
	_, err := r.Client.CoreV1().Nodes().Patch(r.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(r.t, err)
}

func (r *rig) node(name string) *corev1.Node {
	node, err := r.Client.CoreV1().Nodes().Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return node
}

// report has nodes report a machine, after some damage, and waits until the planner has it.
func (r *rig) report(machine sysfstest.Machine, damage func(*sysfstest.Tree) error, names ...string) {
	tree, err := machine.Write(r.t.TempDir())
	require.NoError(r.t, err)
	if damage != nil {
		require.NoError(r.t, damage(tree))
	}
	inventory, err := scan.Once(tree.Root)
	require.NoError(r.t, err)
	for _, device := range inventory.GetDevices() {
		// Names come from the test machine's pci.ids, if it has one.
		if device.VendorName, device.ProductName = "", ""; device.GetGpu() != nil {
			device.ProductName = "H100 SXM5 80GB"
		}
	}
	for _, name := range names {
		own := simulate.ForNode(inventory, name)
		require.NoError(r.t, r.probes.Set(name, own))
		r.await(name, func(node *pb.GetNodeResponse) bool { return proto.Equal(node.GetNode().GetInventory(), own) })
	}
}

func (r *rig) await(name string, holds func(*pb.GetNodeResponse) bool) {
	r.t.Helper()
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		node, err := r.client.GetNode(r.t.Context(), &pb.GetNodeRequest{Name: name})
		require.NoError(t, err)
		assert.True(t, holds(node), "%s: %v", name, node.GetVerdicts())
	})
}

// settle waits until the planner has the three rules of policies.yaml, and nothing is left to do.
func (r *rig) settle() {
	r.t.Helper()
	r.await("gpu-1", func(node *pb.GetNodeResponse) bool { return len(node.GetVerdicts()) == 3 })
	for _, name := range []string{"gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5", "cpu-1", "new-1"} {
		r.await(name, func(node *pb.GetNodeResponse) bool {
			return len(node.GetPending()) == 0 && node.GetNode().GetKubernetes().GetResourceVersion() == r.node(name).ResourceVersion &&
				!slices.ContainsFunc(node.GetVerdicts(), func(v *pb.Verdict) bool { return v.GetState() == pb.Verdict_STATE_PENDING })
		})
	}
}

// muster returns all that the command prints, and its exit code. It runs in testdata.
func (r *rig) muster(args ...string) (string, int) {
	r.t.Helper()
	command := exec.CommandContext(r.t.Context(), testenv.Binary("muster"), args...)
	if !slices.Contains([]string{"accept", "override", "release"}, args[0]) && !slices.Contains(args, "--snapshot") {
		command.Args = slices.Insert(command.Args, 2, "--insecure", "--planner="+r.planner.Address)
	}
	var printed strings.Builder
	command.Dir, command.Env, command.Stdout, command.Stderr = "testdata", []string{"KUBECONFIG=" + r.Kubeconfig}, &printed, &printed
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(r.t, err)
	}
	return printed.String(), command.ProcessState.ExitCode()
}

func (r *rig) mustMuster(args ...string) string {
	r.t.Helper()
	printed, code := r.muster(args...)
	require.Zero(r.t, code, printed)
	return printed
}

func fallsOff(tree *sysfstest.Tree) error { return tree.FallOffBus(sysfstest.GPUAddress(3)) }
func vanishes(tree *sysfstest.Tree) error { return tree.Remove(sysfstest.GPUAddress(3)) }
