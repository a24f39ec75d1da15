package node

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// These are the checks of the shipped examples.
const (
	eightGPUs  = `size(gpus.filter(g, g.driver == "nvidia" && (g.responding || !has(g.responding)))) >= 8`
	eightPorts = `size(nics.filter(n, n.physfn == "").map(n, n.nic.rdmaPorts).flatten().filter(p, p.active && p.linkLayer == "InfiniBand" && p.rateGbps >= 400)) >= 8`
	noneLost   = `size(missing) == 0`
	noFaults   = `!faults.exists(f, f.severity in ["Fatal", "Degraded"])`
)

const spareNIC = "0000:0c:00.0"

var gpuAt, nicAt = sysfstest.GPUAddress, sysfstest.InfiniBandAddress

// checks returns a spec with checks that are named a, b and so on.
func checks(expressions ...string) string {
	spec := "checks: ["
	for i, expression := range expressions {
		spec += "{name: " + string(rune('a'+i)) + ", expression: '" + expression + "'},"
	}
	return spec + "]"
}

// sysfs is a world's machine, which the real scanner reads.
type sysfs struct {
	*sysfstest.Tree

	w *world
}

// server gives the world a GPU server that also has a spare RoCE NIC, and any more devices.
func (w *world) server(more ...sysfstest.Device) sysfs {
	return w.machine(slices.Concat(sysfstest.GPUServer(), more, sysfstest.Machine{{
		Address: spareNIC, VendorID: "15b3", DeviceID: "101d", ClassID: "0200", Driver: "mlx5_core",
		Interfaces: []sysfstest.Interface{{Name: "eth9", MAC: "02:00:00:00:09:09", SpeedMbps: 100_000}},
		RDMAPorts:  []sysfstest.RDMAPort{{Device: "mlx5_9", Port: 1, RateGbps: 100, LinkLayer: "Ethernet"}},
	}}))
}

func (w *world) machine(devices sysfstest.Machine) sysfs {
	tree, err := devices.Write(w.t.TempDir())
	require.NoError(w.t, err)
	s := sysfs{tree, w}
	s.after()
	return s
}

// after checks the results of some changes to the machine, and reports it as a probe that has just started would.
func (s sysfs) after(results ...error) {
	s.w.t.Helper()
	for _, err := range results {
		require.NoError(s.w.t, err)
	}
	inventory, err := scan.Once(s.Root)
	require.NoError(s.w.t, err)
	s.w.reportInventory(inventory)
}

func (s sysfs) unreadableIDs(address string) error {
	return errors.Join(s.Unreadable(address, "modalias"), s.Unreadable(address, "vendor"), s.Unreadable(address, "class"))
}
