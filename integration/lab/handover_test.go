//go:build lab

package lab

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
)

// isHandedOver checks that a NIC is out of the host's sight, and that this is neither a loss nor a fault.
func isHandedOver(nic vm.Device, driver string) check {
	return func(t *assert.CollectT, inventory *pb.Inventory) {
		assert.True(t, inventory.GetComplete())
		device := deviceOf(t, inventory, nic)
		assert.Equal(t, driver, device.GetDriver())
		assert.Equal(t, addresses(nic), addressesWhere(inventory, func(d *pb.Device) bool { return d.GetNic().GetHandedOver() }))
		assert.Equal(t, addresses(nic), addressesWhere(inventory, func(d *pb.Device) bool { return len(d.GetUnknown()) > 0 }))
		assert.Contains(t, device.GetUnknown(), "nic.interfaces")
		assert.Empty(t, device.GetNic().GetInterfaces())
		assert.Empty(t, inventory.GetFaults())
	}
}

func testNICInPod(t *testing.T, g *vm.Guest) {
	p := startProbe(t, g, onlyOnEvents)
	pod := g.Start(guest.Command{Args: []string{"busybox", "sleep", "1d"}, OwnNetwork: true})
	g.IP(fmt.Sprint("link set nic1 netns ", pod.PID))
	p.await(isHandedOver(vm.NIC1, "igb"))
	awaitMuster(t, g, isHandedOver(vm.NIC1, "igb"))

	// The kernel gives the interface back when the namespace ends.
	pod.Signal(syscall.SIGKILL)
	p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
		isHealthy(t, inventory)
		assert.Equal(t, vm.NIC1.MAC, interfaceOf(t, inventory, vm.NIC1).GetMac())
	})
}

func testNICInVFIO(t *testing.T, g *vm.Guest) {
	p := startProbe(t, g, onlyOnEvents)
	g.Bind(vm.NIC1, "vfio-pci")
	p.await(isHandedOver(vm.NIC1, "vfio-pci"))
	release := g.Hold(vm.NIC1)
	p.catchUp(g)
	p.await(isHandedOver(vm.NIC1, "vfio-pci"))
	awaitMuster(t, g, isHandedOver(vm.NIC1, "vfio-pci"))

	release()
	g.Bind(vm.NIC1, "igb")
	p.await(isHealthy)
}
