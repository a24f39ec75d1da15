package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// thisMachine is the node whose probe reads the real /sys.
const thisMachine = "this-machine"

// A rule may always take its keys from three nodes, so it takes four for a typo to be held.
var servers = []string{"gpu-1", "gpu-2", "gpu-3", "gpu-4"}

var gpuServer = corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelInstanceTypeStable: "h100.8x"}}}

// demo is a cluster with nodemuster's services running on it.
type demo struct {
	*testenv.Cluster

	t              testenv.T
	planner, probe *testenv.Service
	trees          map[string]*sysfstest.Tree
	logs           map[string]*testenv.KernelLog
}

func start(t testenv.T) *demo {
	d := &demo{Cluster: testenv.Start(t), t: t, trees: map[string]*sysfstest.Tree{}, logs: map[string]*testenv.KernelLog{}}
	d.planner, _ = d.StartServices()
	for _, name := range servers {
		d.trees[name], d.logs[name] = testenv.WriteMachine(t, sysfstest.GPUServer()), testenv.NewKernelLog(t)
		// A synthetic tree raises no kernel events, so only polling sees it change.
		d.join(name, gpuServer, "--sysroot="+d.trees[name].Root, "--scan-interval=500ms", "--kernel-log="+d.logs[name].Path)
	}
	d.join(thisMachine, corev1.Node{})
	testenv.Check(t, d.planner.WaitReady(t.Context()))
	return d
}

// join registers a node and starts its probe.
func (d *demo) join(name string, node corev1.Node, flags ...string) {
	d.CreateReadyNode(node, name)
	d.probe = d.StartProbe(name, append(flags, "--planner="+d.planner.Address)...)
}

func say(text string) { fmt.Printf("\n# %s\n", text) }

// kubectl runs kubectl, and prints the command and its output.
func (d *demo) kubectl(command string) {
	fmt.Printf("$ kubectl %s\n%s", command, d.Kubectl(strings.Fields(command)...))
}

// muster runs muster against the planner, and prints the command and its output.
func (d *demo) muster(command string) {
	fmt.Printf("$ muster %s\n%s", command, d.Muster(strings.Fields("--insecure --planner "+d.planner.Address+" "+command)...))
}

// await runs kubectl until it prints what is wanted. Unlike testenv.Eventually, it stops at once on Ctrl-C.
func (d *demo) await(command, wanted string) {
	var output string
	err := wait.PollUntilContextTimeout(d.t.Context(), 100*time.Millisecond, testenv.Timeout, true, func(ctx context.Context) (bool, error) {
		output, _ = d.Exec(ctx, "", "kubectl", strings.Fields(command)...) // It fails until the object exists.
		return output == wanted, nil
	})
	if err != nil {
		testenv.Check(d.t, fmt.Errorf("kubectl %s printed %q, not %q: %w", command, output, wanted, err))
	}
}

func (d *demo) printNextSteps() {
	path := []string{d.Bin}
	for _, program := range []string{"kubectl", "grpcurl"} {
		if found, err := testenv.Find(program); err == nil {
			path = append(path, filepath.Dir(found))
		}
	}
	fmt.Printf(`
# It is all still running. Paste these into another terminal, and press Ctrl-C here when you are done.
export KUBECONFIG=%[1]s PATH=%[2]s:$PATH
kubectl get nodemuster
kubectl describe node gpu-1
muster --insecure --planner %[3]s nodes
muster --insecure --planner %[3]s outliers
muster --insecure --planner %[3]s inventory --all -o csv
muster --insecure --planner %[3]s topology gpu-1
muster --insecure --planner %[3]s plan -f deploy/examples/gate-gpu-infiniband.yaml
grpcurl -plaintext -d '{"name": "gpu-1"}' %[3]s nodemuster.v1.PlannerService/GetNode
grpcurl -plaintext %[4]s nodemuster.v1.ProbeService/GetInventory
`, d.Kubeconfig, strings.Join(slices.Compact(path), ":"), d.planner.Address, d.probe.Address)
}
