//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

var (
	gpu  = sysfstest.GPUAddress(3)
	port = sysfstest.InfiniBandAddress(3)

	spareENA = sysfstest.Device{
		Address: "0000:00:06.0", VendorID: "1d0f", DeviceID: "ec20", ClassID: "0200", Driver: "ena",
		Interfaces: []sysfstest.Interface{{Name: "eth1", MAC: "02:00:00:00:01:01"}},
	}
	// Azure takes this function away while it services the host.
	acceleratedNIC = sysfstest.Device{
		Address: "0001:00:02.0", VendorID: "15b3", DeviceID: "1016", ClassID: "0200", Driver: "mlx5_core",
		Interfaces: []sysfstest.Interface{{Name: "enP1s1", MAC: "02:00:00:00:01:02"}},
		RDMAPorts:  []sysfstest.RDMAPort{{Device: "mlx5_9", Port: 1, RateGbps: 50, LinkLayer: "Ethernet"}},
	}
)

// withQuickAssist has the three engines of a C620 chipset, behind the chipset's own PCIe switch.
func withQuickAssist() sysfstest.Machine {
	machine := sysfstest.GPUServer()
	for i := range 3 {
		machine = append(machine, sysfstest.Device{
			Address: fmt.Sprintf("0000:e%d:00.0", 3+i), VendorID: "8086", DeviceID: "37c8", ClassID: "0b40", Driver: "c6xx",
			Bridges: []string{"0000:e0:01.0", "0000:e1:00.0", fmt.Sprintf("0000:e2:0%d.0", i)},
		})
	}
	return machine
}

// A step changes a node that has been open under the old release.
type step func(*node)

// scenario is one node of the fleet.
type scenario struct {
	name string
	// machine is a GPU server unless it is set.
	machine sysfstest.Machine
	// cause brings the node into its state, in which it has the taints whose keys end as those in closed.
	cause  step
	closed []string
	// then follows once the node has those taints, and must leave them as they are.
	then step
	// mend runs after the upgrade, and must open the node.
	mend step
}

func on(change func(*sysfstest.Tree, string) error, address string) step {
	return func(n *node) { testenv.Check(n.t, change(n.tree, address)) }
}

func steps(all ...step) step {
	return func(n *node) {
		for _, one := range all {
			one(n)
		}
	}
}

func override(args ...string) step {
	return func(n *node) { n.Muster(slices.Concat([]string{"override", n.name, "all-devices"}, args)...) }
}

func scenarios() []scenario {
	var (
		kill, sleep    = on((*sysfstest.Tree).FallOffBus, gpu), on((*sysfstest.Tree).Sleep, gpu)
		unbind, remove = on((*sysfstest.Tree).Unbind, gpu), on((*sysfstest.Tree).Remove, gpu)
		restore        = on((*sysfstest.Tree).Restore, gpu)
		detachENA      = on((*sysfstest.Tree).Remove, spareENA.Address)
		detachVF       = on((*sysfstest.Tree).Remove, acceleratedNIC.Address)

		withoutDriver = []string{"cuda", "drivers", "gpu-infiniband"}
		withoutGPU    = []string{"all-devices", "cuda", "gpu-infiniband"}
	)
	await := func(closed ...string) step { return func(n *node) { n.awaitClosed(closed) } }
	accept := func(n *node) { n.Muster("accept", n.name) }
	network := func(n *node) { n.SetNodeCondition(networkReady, "False", n.name) }
	reboot := func(n *node) { n.PatchNodes(`{"status": {"nodeInfo": {"bootID": "second"}}}`, n.name) }

	return []scenario{
		{name: "open"},
		{name: "plain", machine: sysfstest.PlainVM()},
		{name: "virtual-functions", machine: sysfstest.SRIOVHost()},
		{name: "quickassist", machine: withQuickAssist()},
		{name: "condition", cause: network, closed: []string{"network"}, mend: (*node).reportConditions},
		{name: "rebooted", cause: reboot, closed: []string{"boot"}, mend: (*node).reportConditions},
		{name: "port", cause: on((*sysfstest.Tree).PortDown, port), closed: []string{"gpu-infiniband", "ports"}, mend: on((*sysfstest.Tree).Restore, port)},
		{name: "dead", cause: kill, closed: []string{"all-devices", "gpu-infiniband"}, mend: restore},
		{name: "dead-then-asleep", cause: kill, closed: []string{"all-devices", "gpu-infiniband"}, then: sleep, mend: restore},
		{name: "vanished", cause: remove, closed: withoutGPU, mend: restore},
		{name: "driverless", cause: unbind, closed: withoutDriver, mend: restore},
		{
			name: "driverless-then-vanished", cause: steps(unbind, await(withoutDriver...), remove),
			closed: []string{"all-devices", "cuda", "drivers", "gpu-infiniband"}, mend: restore,
		},
		{name: "accepted", cause: steps(remove, await(withoutGPU...), accept), closed: []string{"gpu-infiniband"}, mend: restore},
		{
			name: "overridden-open", cause: steps(remove, override("--for=1h", "--reason=a spare is on its way")),
			closed: []string{"cuda", "gpu-infiniband"}, mend: steps(override("--clear"), await(withoutGPU...), restore),
		},
		{name: "overridden-closed", cause: override("--closed", "--for=1h", "--reason=new firmware"), closed: []string{"all-devices"}, mend: override("--clear")},
		{name: "eks", machine: append(sysfstest.GPUServer(), spareENA), cause: unbind, closed: withoutDriver, mend: steps(detachENA, restore)},
		{name: "eks-released", machine: append(sysfstest.GPUServer(), spareENA), cause: unbind, closed: withoutDriver, then: detachENA, mend: restore},
		{name: "azure", machine: append(sysfstest.GPUServer(), acceleratedNIC), mend: detachVF},
		{name: "azure-serviced", machine: append(sysfstest.GPUServer(), acceleratedNIC), cause: detachVF, closed: []string{"all-devices"}},
	}
}
