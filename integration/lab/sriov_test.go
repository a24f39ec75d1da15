//go:build lab

package lab

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// TestNICPolicy follows one machine through a policy's life. Each step starts from where the one before has ended.
func TestNICPolicy(t *testing.T) {
	c := startSRIOVCluster(t)
	assertChartPrivileges(t, c.Cluster)

	// The machine loses power at the end of this subtest, and the next boots it again.
	require.True(t, t.Run("first boot", func(t *testing.T) {
		g := boot(t)
		run(t, g, "the library alone", testLibrary)
		n := c.join(t, g)
		n.startProvisioner()
		n.step("an impossible policy changes nothing", untainted, testImpossiblePolicies)
		n.step("functions are created with an MTU", untainted, func(n *sriovNode) {
			n.apply("numVfs: 2, mtu: 4000")
			n.awaitPublished(4)
			n.assertFunctions(2, "igbvf 4000", dataNICs...)
		})
		n.step("a function in a pod is waited for", tainted, testFunctionInAPod)
		n.step("the provisioner is killed between writes", tainted, testKilledBetweenWrites)
	}))

	t.Run("second boot", func(t *testing.T) {
		g := boot(t)
		versions := c.For(t).RecordNodes()
		n := c.join(t, g)
		n.step("the functions come back", untainted, func(n *sriovNode) {
			n.AwaitNodes("no functions", func(node *corev1.Node) bool { return published(node) == 0 }, sriovNodeName)
			n.startProvisioner()
			n.awaitPublished(4)
			n.assertFunctions(2, "vfio-pci", dataNICs...)
			assert.Equal(t, 9000, n.number(nic1MTU))
		})
		for _, node := range versions() {
			require.Empty(t, node.Spec.Taints)
		}
		n.step("an open function is waited for, and then all are removed", tainted, testOpenFunction)
	})
}

const tainted, untainted = true, false

// step runs one step, and then checks what must hold throughout: no gate closes, no fault is reported, and the primary
// NIC is left alone. It also checks whether the policy tainted the node meanwhile.
func (n *sriovNode) step(name string, wantTaint bool, do func(*sriovNode)) {
	n.t.Helper()
	n.t.Log(name)
	versions, primaryChanges := n.RecordNodes(), n.carrierChanges(vm.NIC0)
	do(n)

	n.probe.catchUp(n.g)
	n.CatchUp(n.planner)
	for _, inventory := range n.probe.served() {
		require.Empty(n.t, inventory.GetFaults())
	}
	history := versions()
	for _, node := range history {
		require.False(n.t, testenv.HasTaint(node, healthTaint) || testenv.HasTaint(node, devicesTaint), "a gate closed: %v", node.Annotations)
	}
	require.Equal(n.t, wantTaint, slices.ContainsFunc(history, isReconfiguring))
	n.assertFunctions(0, "", vm.NIC0)
	require.Equal(n.t, 1500, n.number("/sys/class/net/nic0/mtu"))
	require.Equal(n.t, primaryChanges, n.carrierChanges(vm.NIC0))
}

func testImpossiblePolicies(n *sriovNode) {
	n.apply("numVfs: 8, mtu: 9000")
	n.awaitFailure("TooManyVfs", vm.NIC1.Address+": 8 virtual functions are wanted, and the device allows 7")
	n.apply("numVfs: 2, mtu: 9000, driver: iavf")
	n.awaitFailure("DriverNotLoaded", vm.NIC1.Address+": the driver iavf is not loaded")
	n.assertFunctions(0, "", dataNICs...)
	assert.Equal(n.t, 1500, n.number(nic1MTU))
}

// editWhileInUse edits the policy while one of NIC1's functions is in use. It returns once the status names that
// function and NIC2 has gone ahead, and asserts that NIC1's link has not bounced.
func (n *sriovNode) editWhileInUse(sriov string, vf vm.Device, use string, publishedMeanwhile int) {
	n.t.Helper()
	n.g.AwaitFile("/sys/class/net/nic1/carrier", "^1") // The last change may have left the link down.
	before := n.carrierChanges(vm.NIC1)
	n.apply(sriov)
	n.AwaitNodes("a taint, and NIC2's new functions", func(node *corev1.Node) bool {
		return isReconfiguring(node) && published(node) == publishedMeanwhile
	}, sriovNodeName)
	n.awaitFailure("InUse", "waiting until no virtual function is in use: "+vf.Address+" "+use)
	assert.Equal(n.t, before, n.carrierChanges(vm.NIC1))
}

func testFunctionInAPod(n *sriovNode) {
	vf := vm.NIC1.VF(1)
	pod := n.g.Start(guest.Command{Args: []string{"busybox", "sleep", "1d"}, OwnNetwork: true})
	n.g.IP(fmt.Sprintf("link set %s netns %d name net1", n.g.Interface(vf), pod.PID))
	n.editWhileInUse("numVfs: 1, mtu: 4000", vf, "has an interface in another network namespace", 2+1)
	assert.Contains(n.t, n.g.Read(fmt.Sprintf("/proc/%d/net/dev", pod.PID)), "net1:")

	pod.Signal(syscall.SIGKILL)
	n.awaitPublished(2)
	n.assertFunctions(1, "igbvf 4000", dataNICs...)
}

// The provisioner dies with the MTU raised and the old functions still there, then with new functions that have the
// wrong driver, and then with a function that has none.
func testKilledBetweenWrites(n *sriovNode) {
	for i, nextWrite := range []string{vm.NIC1.Path("sriov_numvfs"), "/sys/bus/pci/drivers/igbvf/unbind", "/sys/bus/pci/drivers/vfio-pci/bind"} {
		n.g.KillAtOpen(nextWrite)
		if i == 0 {
			n.apply("numVfs: 2, mtu: 9000, driver: vfio-pci")
		} else {
			n.startProvisioner()
		}
		n.provisioner.AwaitKilled()
		n.CatchUp(n.planner)
		require.True(n.t, isReconfiguring(n.Node(sriovNodeName)), "the node is open with its change half done")
	}
	n.startProvisioner()
	n.awaitPublished(4)
	n.assertFunctions(2, "vfio-pci", dataNICs...)
}

func testOpenFunction(n *sriovNode) {
	vf := vm.NIC1.VF(1)
	release := n.g.Hold(vf)
	n.editWhileInUse("numVfs: 0", vf, "is open through vfio-pci", 2)
	// A removal that had begun would have taken the first function's link, and would block this read of the count.
	n.assertFunctions(2, "vfio-pci", vm.NIC1)

	release()
	n.awaitPublished(0)
	n.assertFunctions(0, "", dataNICs...)
}
