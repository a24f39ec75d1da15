package scan_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const rootPort, upstreamPort, gpuPort, nicPort = "0000:16:01.0", "0000:17:00.0", "0000:18:00.0", "0000:18:01.0"

// rail is a GPU and a NIC behind one PCIe switch.
func rail() sysfstest.Machine { return slices.Clone(sysfstest.GPUServer()[2:4]) }

func train(address string, speed float64, width int) change {
	return func(tree *sysfstest.Tree) error { return tree.TrainLink(address, speed, width) }
}

func limit(address string, speed float64, width int) change {
	return func(tree *sysfstest.Tree) error { return tree.LimitLink(address, speed, width) }
}

func TestLinks(t *testing.T) {
	railWith := func(vendor, device, class string) sysfstest.Machine {
		machine := rail()
		machine[0].VendorID, machine[0].DeviceID, machine[0].ClassID = vendor, device, class
		return machine.WithBridges()
	}
	for name, test := range map[string]struct {
		machine sysfstest.Machine
		changes []change
		want    []string
	}{
		"a GPU at x4": {rail().WithBridges(), []change{train(gpu0, 8, 4)}, []string{gpu0 + " has PcieLinkNarrow: its link runs at x4 instead of x16"}},
		"a NIC at Gen3": {
			rail().WithBridges(), []change{train(nic0, 8, 16)}, []string{nic0 + " has PcieLinkSlow: its link runs at 8 GT/s instead of 32 GT/s"},
		},
		"a switch's link at x8": {rail().WithBridges(), []change{train(upstreamPort, 32, 8)}, []string{
			gpu0 + " has PcieLinkNarrow: the link to 0000:17:00.0 above it runs at x8 instead of x16",
			nic0 + " has PcieLinkNarrow: the link to 0000:17:00.0 above it runs at x8 instead of x16",
		}},
		"a slow link to a switch with no GPU": {rail()[1:].WithBridges(), []change{train(upstreamPort, 16, 16)}, []string{
			nic0 + " has PcieLinkSlow: the link to 0000:17:00.0 above it runs at 16 GT/s instead of 32 GT/s",
		}},
		"a copy with no files for its ports": {rail(), []change{train(gpu0, 8, 8)}, []string{gpu0 + " has PcieLinkNarrow: its link runs at x8 instead of x16"}},
		"an MI250 at x8":                     {railWith("1002", "740c", "0380"), []change{train(gpu0, 16, 8)}, []string{gpu0 + " has PcieLinkNarrow: its link runs at x8 instead of x16"}},
		"an idle GPU":                        {rail().WithBridges(), []change{train(gpu0, 2.5, 16), train(upstreamPort, 2.5, 16)}, nil},
		"an idle Radeon":                     {railWith("1002", "744c", "0300"), []change{train(gpu0, 2.5, 1), train(upstreamPort, 2.5, 1)}, nil},
		"a card in a lesser slot":            {rail().WithBridges(), []change{limit(nicPort, 16, 8), train(nic0, 16, 8)}, nil},
		"a lesser card":                      {rail().WithBridges(), []change{limit(nic0, 16, 8), train(nicPort, 16, 8)}, nil},
		"a link that is retraining":          {rail().WithBridges(), []change{train(nic0, 2.5, 0)}, nil},
		"a virtual function":                 {sysfstest.SRIOVHost(), []change{train("0000:3b:01.0", 2.5, 1)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			tree := write(t, test.machine)
			for _, change := range test.changes {
				require.NoError(t, change(tree))
			}
			assert.Equal(t, test.want, describeFaults(scanOnce(t, tree)))
		})
	}
}

func TestUnknownSlotIsJudgedByTheBestSeen(t *testing.T) {
	emulated := sysfstest.Device{Address: rootPort, VendorID: "1b36", DeviceID: "000c", ClassID: "0604"}
	behindIt := oneGPU[0]
	behindIt.Bridges = []string{rootPort}
	for name, machine := range map[string]sysfstest.Machine{"no bridge": oneGPU, "QEMU's root port": {emulated, behindIt}} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, machine)
			assert.Empty(t, w.faultsAfter(train(gpu0, 16, 8)))
			assert.Empty(t, w.faultsAfter(train(gpu0, 64, 32), set(gpu0, "max_link_width", 63)), "it dies in the middle of a scan")
			assert.Empty(t, w.faultsAfter(set(gpu0, "max_link_width", 16), train(gpu0, 16, 8)))
			assert.Equal(t, []string{gpu0 + " has PcieLinkNarrow: its link runs at x4 instead of x8"}, w.faultsAfter(train(gpu0, 16, 4)))
			assert.Empty(t, w.faultsAfter(train(gpu0, 16, 8)))
		})
	}
}

func TestFaultOutlastsSleepAndFailedReads(t *testing.T) {
	for name, damage := range map[string]change{
		"PcieLinkNarrow": train(gpu0, 32, 4),
		"NotResponding":  func(tree *sysfstest.Tree) error { return tree.FallOffBus(gpu0) },
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, rail())
			want := w.faultsAfter(damage)
			require.Len(t, want, 1)
			assert.Contains(t, want[0], name)
			assert.Equal(t, want, w.faultsAfter(func(tree *sysfstest.Tree) error { return tree.Sleep(gpu0) }))
			assert.Equal(t, want, w.faultsAfter(func(tree *sysfstest.Tree) error {
				return errors.Join(tree.Restore(gpu0), tree.Unreadable(gpu0, "config"))
			}))
			assert.Empty(t, w.faultsAfter(func(tree *sysfstest.Tree) error { return tree.Restore(gpu0) }))
		})
	}
}

func TestRadeonsPresentWidthIsNotReported(t *testing.T) {
	tree := write(t, sysfstest.Machine{{Address: gpu0, VendorID: "1002", DeviceID: "744c", ClassID: "0300"}})
	assertJSON(t, `{"maxSpeedGts": 32, "maxWidth": 16}`, find(scanOnce(t, tree), gpu0).GetLink())
}
