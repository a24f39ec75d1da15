//go:build lab

package lab

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// testLibrary has the cases that would be slow or impossible to reach through a policy. Each starts and ends with no
// virtual functions.
func testLibrary(t *testing.T, g *vm.Guest) {
	run(t, g, "with less privilege", testLessPrivilege)
	run(t, g, "refusals", testRefusals)
	run(t, g, "a function's interface is in use", testInterfaceInUse)
	run(t, g, "a function is opened just before a write", testHungWrite)
}

func testRefusals(t *testing.T, g *vm.Guest) {
	assertRefused(t, g, harmless(sriov.Want{NumVFs: 1, MTU: 9500}), sriov.MTUNotSupported, "the MTU 9500 is wanted, and nic1 allows at most 9216")

	g.IP("address add 192.0.2.1/24 dev nic1")
	outcome := assertRefused(t, g, harmless(sriov.Want{NumVFs: 1}), sriov.NeedsDisruption, "it would be disruptive to change the count of virtual functions from 0 to 1")
	assert.Equal(t, &sriov.Use{Kind: sriov.UseAddress, Phrase: "has the address 192.0.2.1/24"}, outcome.State.PF.Use)
	assert.Equal(t, []string{"igbvf 1500"}, configure(t, g, disruptive(sriov.Want{NumVFs: 1})))
	g.IP("address del 192.0.2.1/24 dev nic1")

	// The physical function's driver does not know virtual ones, and must not be forced on them.
	outcome = runJob(t, g, provisionerPrivileges, disruptive(sriov.Want{NumVFs: 1, Driver: "igb"}))
	assert.Contains(t, outcome.Problem.Message, "igb/bind: no such device")
	assert.Equal(t, "igbvf", outcome.State.VFs[0].Driver)
	configure(t, g, disruptive(sriov.Want{}))
}

func testInterfaceInUse(t *testing.T, g *vm.Guest) {
	configure(t, g, harmless(sriov.Want{NumVFs: 2}))
	vf := vm.NIC1.VF(1)
	g.IP("link set " + g.Interface(vf) + " name vf1 up")
	isInUse := func(phrase string) {
		t.Helper()
		assertRefused(t, g, disruptive(sriov.Want{}), sriov.InUse, vf.Address+" "+phrase)
	}
	pod := g.Start(guest.Command{Args: []string{"busybox", "sleep", "1d"}, OwnNetwork: true})

	g.IP("address add 2001:db8::1/64 dev vf1")
	isInUse("has the address 2001:db8::1/64")
	g.IP("address del 2001:db8::1/64 dev vf1", "link add link vf1 name vlan5 type vlan id 5")
	isInUse("has the upper device vlan5")
	g.IP(fmt.Sprint("link set vlan5 netns ", pod.PID))
	isInUse("has the upper device vlan5 in another network namespace")
	g.Run("busybox", "nsenter", fmt.Sprint("-n/proc/", pod.PID, "/ns/net"), "/bin/ip", "link", "del", "vlan5")

	packages.AddSoftRoCE(g, vm.Linux612, g.Interface(vf))
	release := g.HoldRDMA()
	isInUse("has an RDMA user on rxe0")
	release()
	g.IP("link set vf1 up") // Its link-local address is no use.
	configure(t, g, disruptive(sriov.Want{}))
}

// A program opens the function between the last check and the write, which then hangs.
func testHungWrite(t *testing.T, g *vm.Guest) {
	configure(t, g, harmless(sriov.Want{NumVFs: 2, Driver: "vfio-pci"}))
	vf := vm.NIC1.VF(1)
	job := disruptive(sriov.Want{})
	job.Pause, job.HangTimeout = true, 8*time.Second
	process := startJob(t, g, provisionerPrivileges, job)
	awaitOutput := func(text string) {
		testenv.Eventually(t, func(t *assert.CollectT) { assert.Contains(t, process.Output(), text) })
	}
	awaitOutput("paused")
	release := g.Hold(vf)
	g.Write(guest.ContainerRoot+guest.ResumeFile, "now")
	awaitOutput("sriov_numvfs has not returned within 8s")
	process.Signal(syscall.SIGKILL)
	assertRefused(t, g, disruptive(sriov.Want{}), sriov.Busy, "a change to the device is under way")

	// Without the record, the kernel's own count still shows that the adapter is changing.
	g.Run("busybox", "rm", sriovRecords+"/"+vm.NIC1.Address)
	assertRefused(t, g, disruptive(sriov.Want{}), sriov.Busy, "virtual functions are being added or removed")

	release()
	g.AwaitFile(vm.NIC1.Path("sriov_numvfs"), "^0\n")
	assert.Empty(t, configure(t, g, harmless(sriov.Want{})))
}
