//go:build lab

package lab

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

var numVFs = vm.NIC1.Path("sriov_numvfs")

func TestVirtualFunctions(t *testing.T) {
	machine := packages.Boot(t, vm.Linux612)
	run(t, machine, "while they are created", testCreatingVFs)
	run(t, machine, "the first is held open while they are removed", func(t *testing.T, g *vm.Guest) { testHeldVF(t, g, vm.NIC1.VF(0)) })
	run(t, machine, "the last is held open while they are removed", func(t *testing.T, g *vm.Guest) { testHeldVF(t, g, vm.NIC1.VF(1)) })
}

func isVF(device *pb.Device) bool { return device.GetPhysfn() == vm.NIC1.Address }

// assertVFs asserts that NIC1 is known to have a number of virtual functions, and that all of them are listed.
func assertVFs(t require.TestingT, inventory *pb.Inventory, count int) {
	var want []string
	for i := range count {
		want = append(want, vm.NIC1.VF(i).Address)
	}
	assert.True(t, inventory.GetComplete(), "%v", inventory.GetUnreadable())
	assert.Equal(t, new(int32(count)), deviceOf(t, inventory, vm.NIC1).GetNic().NumVfs)
	assert.Equal(t, want, addressesWhere(inventory, isVF))
}

func testCreatingVFs(t *testing.T, g *vm.Guest) {
	p := startProbe(t, g, "--scan-interval=50ms")
	isPartial := func(inventory *pb.Inventory) bool {
		listed := len(addressesWhere(inventory, isVF))
		return 0 < listed && listed < 7
	}
	// Creation cannot be paused, so it is repeated until a scan has caught it halfway.
	for deadline, caught := time.Now().Add(testenv.Timeout), false; !caught; {
		require.False(t, time.Now().After(deadline), "no scan ran while the functions were being created")
		before := len(p.served())
		g.Write(numVFs, "7")
		p.await(func(t *assert.CollectT, inventory *pb.Inventory) { assertVFs(t, inventory, 7) })
		caught = slices.ContainsFunc(p.served()[before:], isPartial)
		g.Write(numVFs, "0")
		p.await(func(t *assert.CollectT, inventory *pb.Inventory) { assertVFs(t, inventory, 0) })
	}

	for _, inventory := range p.served() {
		if pf := deviceOf(t, inventory, vm.NIC1); inventory.GetComplete() {
			assertVFs(t, inventory, int(pf.GetNic().GetNumVfs()))
		} else if isPartial(inventory) {
			assert.Contains(t, pf.GetUnknown(), "nic.numVfs", "%v", inventory)
		}
		assert.Equal(t, everyDevice, addressesWhere(inventory, func(d *pb.Device) bool { return !isVF(d) }), "%v", inventory)
		assert.Empty(t, addressesWhere(inventory, func(d *pb.Device) bool { return isVF(d) && len(d.GetFaults()) > 0 }), "%v", inventory)
	}
}

// The kernel removes virtual functions under their physical function's lock, and waits there for one that is open.
// Reading sriov_numvfs takes the same lock.
func testHeldVF(t *testing.T, g *vm.Guest, held vm.Device) {
	g.Write(numVFs, "2")
	g.Bind(held, "vfio-pci")
	release := g.Hold(held)
	p := startProbe(t, g, often)
	p.await(func(t *assert.CollectT, inventory *pb.Inventory) { assertVFs(t, inventory, 2) })

	isBlocked := func(t *assert.CollectT, inventory *pb.Inventory) {
		assert.False(t, inventory.GetComplete())
		assert.Empty(t, inventory.GetFaults())
		pf := deviceOf(t, inventory, vm.NIC1)
		assert.Contains(t, pf.GetUnknown(), "nic.numVfs")
		assert.Nil(t, pf.GetNic().NumVfs)
		// The kernel has already removed the open function's link to NIC1, but it is no new adapter.
		assert.Equal(t, everyDevice, addressesWhere(inventory, func(d *pb.Device) bool { return !isVF(d) }))
		for _, other := range []vm.Device{vm.GPU0, vm.NIC0, vm.GPU1, vm.NIC2} {
			assert.Empty(t, deviceOf(t, inventory, other).GetUnknown(), other.Name)
			assert.True(t, deviceOf(t, inventory, other).GetResponding(), other.Name)
		}
	}
	removed := g.BeginWrite(numVFs, "0")
	p.await(isBlocked)

	g.SetCable(false, vm.NIC2)
	p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
		isBlocked(t, inventory)
		assert.Equal(t, "down", interfaceOf(t, inventory, vm.NIC2).GetState())
	})
	g.SetCable(true, vm.NIC2)

	late := startProbe(t, g, onlyOnEvents)
	late.await(isBlocked)
	assert.False(t, late.served()[0].GetComplete())
	awaitMuster(t, g, isBlocked)
	require.Empty(t, removed, "the kernel did not wait for the open function")

	release()
	require.NoError(t, <-removed)
	for _, p := range []*probe{p, late} {
		p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
			isHealthy(t, inventory)
			assertVFs(t, inventory, 0)
		})
		p.Signal(syscall.SIGTERM)
		p.Wait()
	}
}
