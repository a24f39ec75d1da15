//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	sriovNodeName = "node"
	devicesTaint  = "readiness.k8s.io/all-devices"
	vfResource    = "example.com/vfs"
	nic1MTU       = "/sys/class/net/nic1/mtu"
)

// dataNICs are those that a policy configures. It also selects NIC0, but that is the primary NIC.
var dataNICs = []vm.Device{vm.NIC1, vm.NIC2}

// sriovCluster has one Node, both of the shipped gates on hardware, and a pool that publishes every virtual function.
type sriovCluster struct {
	*testenv.Cluster

	planner *testenv.Service
}

func startSRIOVCluster(t testing.TB) sriovCluster {
	c := sriovCluster{Cluster: testenv.Start(t)}
	c.planner, _ = c.StartServices("--warm-up=0")
	require.NoError(t, c.planner.WaitReady(t.Context()))
	var template corev1.Node
	for _, key := range []string{healthTaint, devicesTaint} {
		template.Spec.Taints = append(template.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	c.CreateReadyNode(template, sriovNodeName)
	c.ApplyExamples("gate-health", "gate-missing-devices")
	// No budget keeps a gate open, and the pool holds every removal that it does not know to be intended.
	for _, gate := range []string{"health", "all-devices"} {
		c.Policies(v1alpha1.KindReadinessRule).Patch(gate, `{"spec": {"maxUnavailable": "100%"}}`)
	}
	c.ApplyPolicy(v1alpha1.KindDevicePool, "vfs", `select: 'device.physfn != ""', maxRemovals: 0, resourceName: `+vfResource)
	return c
}

// sriovNode is one boot of the Node's machine, with its probe and its provisioner.
type sriovNode struct {
	sriovCluster

	t           testing.TB
	g           *vm.Guest
	reportFlags []string
	probe       *probe
	provisioner *vm.Process
}

// boot boots the machine, which runs until the test ends.
func boot(t testing.TB) *vm.Guest {
	g := packages.Boot(t, vm.Linux612)
	g.IP("address add 198.51.100.2/24 dev nic0", "route add default via 198.51.100.1")
	prepareContainer(g)
	return g
}

// join reports the machine's boot as a kubelet would, and starts its probe with the default interval between scans.
func (c sriovCluster) join(t testing.TB, g *vm.Guest) *sriovNode {
	c.Cluster = c.For(t)
	n := &sriovNode{sriovCluster: c, t: t, g: g}
	n.reportFlags = []string{"--insecure", "--planner=" + g.Expose(c.planner.Address), "--node-name=" + sriovNodeName}
	c.PatchNodes(fmt.Sprintf(`{"status": {"nodeInfo": {"bootID": %q}}}`, strings.TrimSpace(g.Read("/proc/sys/kernel/random/boot_id"))), sriovNodeName)
	n.probe = startProbe(t, g, n.reportFlags...)
	c.AwaitTaint(healthTaint, false, sriovNodeName)
	c.AwaitTaint(devicesTaint, false, sriovNodeName)
	return n
}

func (n *sriovNode) startProvisioner() {
	command := provisionerPrivileges
	command.Args = append([]string{"/muster-provisioner", "--sysroot=" + guest.Sysroot, "--metrics-listen=127.0.0.1:9747"}, n.reportFlags...)
	n.provisioner = n.g.Start(command)
}

// apply creates or edits the policy, which selects all three NICs. The argument is the rest of `sriov`.
func (n *sriovNode) apply(sriov string) {
	n.t.Helper()
	n.applySelecting(`device.vendorId == "8086"`, sriov)
}

func (n *sriovNode) applySelecting(expression, sriov string) {
	n.t.Helper()
	n.ApplyPolicy(v1alpha1.KindNICPolicy, "vfs", fmt.Sprintf("sriov: {select: '%s', %s}", expression, sriov))
}

// awaitFailure waits until the policy's status gives one reason why the node is not as wanted.
func (n *sriovNode) awaitFailure(reason, message string) {
	n.t.Helper()
	testenv.AwaitPolicy(n.Policies(v1alpha1.KindNICPolicy), "vfs", func(t *assert.CollectT, policy *v1alpha1.NICPolicy) {
		require.Equal(t, []v1alpha1.Failure{{Node: sriovNodeName, Reason: reason, Message: message}}, policy.Status.Failures)
	})
}

func published(node *corev1.Node) int {
	quantity := node.Status.Capacity[vfResource]
	return int(quantity.Value())
}

func isReconfiguring(node *corev1.Node) bool {
	return testenv.HasTaint(node, ownership.ReconfiguringTaint)
}

// awaitPublished waits until the Node publishes some number of functions and has no taint, and the policy has converged.
func (n *sriovNode) awaitPublished(count int) {
	n.t.Helper()
	testenv.AwaitPolicy(n.Policies(v1alpha1.KindNICPolicy), "vfs", func(t *assert.CollectT, policy *v1alpha1.NICPolicy) {
		require.Equal(t, v1alpha1.NodeCounts{Selected: 1, Converged: 1}, policy.Status.Nodes, "%+v", policy.Status.Failures)
		node := n.Node(sriovNodeName)
		require.Empty(t, node.Spec.Taints)
		require.Equal(t, count, published(node))
	})
}

func (n *sriovNode) number(path string) int {
	n.t.Helper()
	number, err := strconv.Atoi(strings.TrimSpace(n.g.Read(path)))
	require.NoError(n.t, err)
	return number
}

// assertFunctions asserts what the kernel has on each NIC. A function is its driver, and its interface's MTU if it has one.
func (n *sriovNode) assertFunctions(count int, function string, nics ...vm.Device) {
	n.t.Helper()
	for _, nic := range nics {
		var found []string
		for i := range n.number(nic.Path("sriov_numvfs")) {
			vf := nic.VF(i)
			line, _, _ := strings.Cut(n.g.Read(vf.Path("uevent")), "\n")
			driver := strings.TrimPrefix(line, "DRIVER=")
			if driver == "igbvf" {
				driver += fmt.Sprint(" ", n.number(vf.Path("net/"+n.g.Interface(vf)+"/mtu")))
			}
			found = append(found, driver)
		}
		assert.ElementsMatch(n.t, slices.Repeat([]string{function}, count), found, nic.Name)
	}
}

func (n *sriovNode) carrierChanges(nic vm.Device) int {
	return n.number("/sys/class/net/" + nic.Name + "/carrier_changes")
}
