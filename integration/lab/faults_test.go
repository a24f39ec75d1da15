//go:build lab

package lab

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// Each case starts a new probe, so it also shows that the errors which earlier cases left in the counters are no fault.
func TestFaultsCloseTheGate(t *testing.T) {
	machine := packages.Boot(t, vm.Linux612)
	c := startCluster(t, machine)

	run(t, machine, "not a correctable error, nor one flap", func(t *testing.T, g *vm.Guest) {
		n := c.join(t, g)
		g.Inject(vm.GPU1.Address, vm.Correctable)
		g.AwaitFile(vm.GPU1.Path("aer_dev_correctable"), "TOTAL_ERR_COR 1\n")
		g.SetCable(false, vm.NIC2)
		g.SetCable(true, vm.NIC2)
		n.assertOpen()
	})

	run(t, machine, "an uncorrectable error on a device", func(t *testing.T, g *vm.Guest) {
		n := c.join(t, g)
		g.Inject(vm.GPU1.Address, vm.NonFatal)
		n.awaitClosed(vm.GPU1, fault.PcieNonFatalErrors, fault.Degraded)
	})

	run(t, machine, "an error on a switch's port, which spares the device's neighbour", func(t *testing.T, g *vm.Guest) {
		n := c.join(t, g)
		g.Inject(vm.GPU0.Port, vm.NonFatal)
		n.awaitClosed(vm.GPU0, fault.PcieNonFatalErrors, fault.Degraded)
		assert.Contains(t, g.Read(vm.GPU0.Path("aer_dev_nonfatal")), "TOTAL_ERR_NONFATAL 0\n")
	})

	// The kernel does not read a device after a fatal error, so it counts that only at the root port.
	run(t, machine, "a fatal error that only the root port counts", func(t *testing.T, g *vm.Guest) {
		n := c.join(t, g)
		g.Inject(vm.GPU1.Address, vm.Fatal)
		n.awaitClosed(vm.GPU1, fault.PcieFatalErrors, fault.Fatal)
		assert.Contains(t, g.Read(vm.GPU1.Path("aer_dev_fatal")), "TOTAL_ERR_FATAL 0\n")
	})

	run(t, machine, "five flaps between two scans", func(t *testing.T, g *vm.Guest) {
		n := c.join(t, g)
		n.Signal(syscall.SIGSTOP)
		g.AwaitFile(fmt.Sprintf("/proc/%d/status", n.PID), `State:\tT`)
		for range 5 {
			g.SetCable(false, vm.NIC1)
			g.SetCable(true, vm.NIC1)
		}
		n.Signal(syscall.SIGCONT)
		n.awaitClosed(vm.NIC1, fault.LinkFlapping, fault.Degraded)
		for _, inventory := range n.served() {
			for _, iface := range deviceOf(t, inventory, vm.NIC1).GetNic().GetInterfaces() {
				assert.Equal(t, "up", iface.GetState(), "a scan saw a flap")
			}
		}
	})

	run(t, machine, "a GPU that falls off the bus", func(t *testing.T, g *vm.Guest) {
		n := c.join(t, g)
		g.SetPower(vm.GPU1, false)
		n.awaitClosed(vm.GPU1, fault.NotResponding, fault.Fatal)
	})
}
