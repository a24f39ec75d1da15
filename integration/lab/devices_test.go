//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

var everyDevice = addresses(vm.GPU0, vm.NIC0, vm.GPU1, vm.NIC1, vm.NIC2)

// The two kernels show a dead device differently: 6.1 decodes its all-ones registers as a link of 64 GT/s.
func TestDevices(t *testing.T) {
	for _, kernel := range []vm.Suite{vm.Linux61, vm.Linux612} {
		t.Run(string(kernel), func(t *testing.T) {
			machine := packages.Boot(t, kernel)
			run(t, machine, "a healthy machine", testHealthyMachine)
			run(t, machine, "the kernel's log without the privilege", testKernelLogWithoutPrivilege)
			run(t, machine, "forged lines in the kernel's log", testForgedLines)
			run(t, machine, "a device that reads all ones", testAllOnes)
			run(t, machine, "a NIC in a pod", testNICInPod)
			run(t, machine, "a NIC bound to vfio-pci", testNICInVFIO)
			run(t, machine, "a NIC that is unplugged", testUnplug)
		})
	}
}

func testHealthyMachine(t *testing.T, g *vm.Guest) {
	p := startProbe(t, g, onlyOnEvents)
	status := g.Read(fmt.Sprintf("/proc/%d/status", p.PID))
	assert.Contains(t, status, "\nUid:\t65534\t65534\t65534\t65534\n")
	assert.Contains(t, status, "\nCapPrm:\t0000000000000000\n")

	bootID := strings.TrimSpace(g.Read("/proc/sys/kernel/random/boot_id"))
	isAsBuilt := func(t *assert.CollectT, inventory *pb.Inventory) {
		isHealthy(t, inventory)
		assert.Equal(t, bootID, inventory.GetBootId())
		assert.Nil(t, inventory.GetKernelLog())
		assert.Equal(t, addresses(vm.GPU0, vm.GPU1), addressesWhere(inventory, func(d *pb.Device) bool { return d.GetGpu() != nil }))
		assert.Equal(t, addresses(vm.GPU1, vm.NIC1, vm.NIC2), addressesWhere(inventory, func(d *pb.Device) bool { return d.GetNumaNode() == 1 }))

		nic := deviceOf(t, inventory, vm.NIC0)
		assert.Equal(t, "8086:10c9 igb", nic.GetVendorId()+":"+nic.GetDeviceId()+" "+nic.GetDriver())
		assert.Equal(t, []string{"pci0000:10", "0000:10:00.0", "0000:11:00.0", vm.NIC0.Port}, nic.GetPciPath())
		assert.InDelta(t, 2.5, nic.GetLink().GetMaxSpeedGts(), 0)
		assert.EqualValues(t, 1, nic.GetLink().GetWidth())
		assert.EqualValues(t, 7, nic.GetNic().GetTotalVfs())
		iface := interfaceOf(t, inventory, vm.NIC0)
		assert.Equal(t, "nic0 "+vm.NIC0.MAC+" up", iface.GetName()+" "+iface.GetMac()+" "+iface.GetState())
		assert.EqualValues(t, 1000, iface.GetSpeedMbps())
	}
	p.await(isAsBuilt)
	awaitMuster(t, g, isAsBuilt)
	assert.Regexp(t, vm.NIC0.Address+` +PIX +SYS\n`, g.Muster("topology"))
}

// isHealthy checks that an inventory shows the machine as it was at boot.
func isHealthy(t *assert.CollectT, inventory *pb.Inventory) {
	assert.True(t, inventory.GetComplete())
	assert.Empty(t, inventory.GetUnreadable())
	assert.Empty(t, inventory.GetFaults())
	assert.Equal(t, everyDevice, addressesWhere(inventory, anyDevice))
	for _, device := range inventory.GetDevices() {
		assert.True(t, device.GetResponding(), "%v", device)
		assert.Empty(t, device.GetUnknown(), "%v", device)
		assert.False(t, device.GetNic().GetHandedOver(), "%v", device)
	}
}

func testAllOnes(t *testing.T, g *vm.Guest) {
	isDead := func(t *assert.CollectT, inventory *pb.Inventory) {
		gpu := deviceOf(t, inventory, vm.GPU1)
		assert.Equal(t, new(false), gpu.Responding)
		assert.Zero(t, gpu.GetLink().GetMaxSpeedGts())
		assert.Zero(t, gpu.GetLink().GetWidth())
		want := []fault.Key{faultAt(vm.GPU1, fault.NotResponding)}
		assert.Equal(t, want, keysOf(gpu.GetFaults()))
		assert.Equal(t, want, keysOf(inventory.GetFaults()))
		assert.Equal(t, addresses(vm.GPU0, vm.NIC0, vm.NIC1, vm.NIC2), addressesWhere(inventory, (*pb.Device).GetResponding))
	}
	p := startProbe(t, g, often)
	g.SetPower(vm.GPU1, false)
	defer g.SetPower(vm.GPU1, true)
	p.await(isDead)
	awaitMuster(t, g, isDead)

	g.SetPower(vm.GPU1, true)
	p.await(isHealthy)
}

func testUnplug(t *testing.T, g *vm.Guest) {
	p := startProbe(t, g, onlyOnEvents)
	g.Unplug(vm.NIC2)
	p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
		assert.True(t, inventory.GetComplete())
		assert.Equal(t, addresses(vm.GPU0, vm.NIC0, vm.GPU1, vm.NIC1), addressesWhere(inventory, anyDevice))
		assert.Contains(t, onBus(inventory), vm.NIC2.Port)
		assert.NotContains(t, onBus(inventory), vm.NIC2.Address)
	})

	g.Plug(vm.NIC2)
	p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
		isHealthy(t, inventory)
		assert.Contains(t, onBus(inventory), vm.NIC2.Address)
		assert.Equal(t, "up", interfaceOf(t, inventory, vm.NIC2).GetState())
	})
}
