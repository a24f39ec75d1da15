package hardware

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func run(t *testing.T, command *cobra.Command, tree *sysfstest.Tree, args ...string) string {
	t.Helper()
	var printed strings.Builder
	command.SetOut(&printed)
	command.SetArgs(append(args, "--sysroot", tree.Root))
	require.NoError(t, command.Execute())
	return printed.String()
}

func TestInventoryJSONKeepsZerosAndOmitsUnknowns(t *testing.T) {
	var printed strings.Builder
	require.NoError(t, printInventory(&printed, new(output.JSON), &pb.Inventory{Devices: []*pb.Device{
		{PciAddress: "0000:19:00.0", NumaNode: new(int32(0)), ProductName: `a,"b":""`, Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}},
		{PciAddress: "0000:1a:00.0", Kind: &pb.Device_Nic{Nic: &pb.Nic{}}},
	}}))
	assert.JSONEq(t, `{"complete": false, "unreadable": [], "pci": [], "faults": [], "featureFiles": [], "devices": [
		{"pciAddress": "0000:19:00.0", "numaNode": 0, "productName": "a,\"b\":\"\"", "pciPath": [], "unknown": [], "faults": [], "gpu": {}},
		{"pciAddress": "0000:1a:00.0", "pciPath": [], "unknown": [], "faults": [],
			"nic": {"primary": false, "handedOver": false, "interfaces": [], "rdmaPorts": [], "rdmaDevices": []}}]}`,
		printed.String())
}

func TestInventoryTableShowsFaults(t *testing.T) {
	tree, err := sysfstest.GPUServer().Write(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, tree.FallOffBus(sysfstest.GPUAddress(0)))
	require.NoError(t, tree.PortDown(sysfstest.InfiniBandAddress(0)))
	require.NoError(t, tree.Set("0000:01:00.0", "infiniband", ""))
	require.NoError(t, tree.TrainLink(sysfstest.GPUAddress(1), 32, 4))
	require.NoError(t, tree.Bind(sysfstest.InfiniBandAddress(1), "vfio-pci"))
	require.NoError(t, tree.SetFile("sys/module/nvidia/version", "550.54.15"))

	printed := run(t, InventoryCommand(&remote.Planner{}), tree)
	assert.Regexp(t, `0000:19:00.0 +gpu +10de:2330 +nvidia +0 +- +NOT RESPONDING`, printed)
	assert.Regexp(t, `mlx5_0/1 +0000:1a:00.0 +DOWN +400 Gb/s +InfiniBand`, printed)
	assert.Regexp(t, `0000:31:00.0 +gpu .* 32 GT/s x4 of x16 `, printed)
	assert.Regexp(t, `0000:32:00.0 +nic .* 32 GT/s x16 +handed over`, printed)
	assert.Regexp(t, `0000:31:00.0 +550.54.15`, printed)
	assert.Regexp(t, `PcieLinkNarrow +Degraded +0000:31:00.0 +- +its link runs at x4 instead of x16`, printed)
	assert.Regexp(t, `0000:01:00.0 +nic.rdmaDevices, nic.rdmaPorts`, printed)
	assert.Contains(t, printed, "0000:01:00.0  infiniband: not a directory\n\nThe scan is incomplete")
}

func TestInventorySummarisesTheHost(t *testing.T) {
	tree, err := sysfstest.PlainVM().Write(t.TempDir())
	require.NoError(t, err)
	assert.NotContains(t, run(t, InventoryCommand(&remote.Planner{}), tree), "HOST", "a copy of the devices alone")

	require.NoError(t, errors.Join(tree.AddHost(), tree.SetFile("proc/config.gz", "\x1f\x8b"), tree.SetFeatureFile("gfd", "a=1\nb=\x1b[2J")))
	printed := run(t, InventoryCommand(&remote.Planner{}), tree)
	assert.Contains(t, printed, `
HOST      DETAILS
Machine   Example Systems G8
OS        Ubuntu 24.04.1 LTS
Kernel    6.8.0-52-generic, 3 modules
CPU       AMD EPYC 9654 96-Core Processor, 2 sockets, multithreading
Memory    2 NUMA nodes
Attached  1 disk, 1 USB device
Unknown   kernel.config

FEATURE FILE  LABELS  PROBLEM
gfd           1       "b=\x1b[2J" is not a valid label
`)
}

func TestInventoryJSONKeepsTheHostsEmptyValuesAndOmitsItsUnknowns(t *testing.T) {
	var printed strings.Builder
	require.NoError(t, printInventory(&printed, new(output.JSON), &pb.Inventory{Host: &pb.Host{
		Kernel: &pb.Kernel{Version: map[string]string{"major": "6", "revision": ""}}, Unknown: []string{"kernel.selinux"},
	}}))
	assert.JSONEq(t, `{"complete": false, "unreadable": [], "pci": [], "faults": [], "featureFiles": [], "devices": [],
		"host": {"kernel": {"version": {"major": "6", "revision": ""}}, "unknown": ["kernel.selinux"]}}`, printed.String())
}

func TestTopologyOfManyNICsFitsATerminal(t *testing.T) {
	var machine sysfstest.Machine
	for rail := range 16 {
		for slot := range 5 {
			device := sysfstest.Device{
				Address: fmt.Sprintf("0000:%x2:%02x.0", rail, slot), Bridges: []string{fmt.Sprintf("0000:%x1:00.0", rail)},
				VendorID: "fff0", DeviceID: "0001", ClassID: "0200", NUMANode: rail / 8,
			}
			if slot == 4 {
				device.ClassID = "1200"
			}
			machine = append(machine, device)
		}
	}
	tree, err := machine.Write(t.TempDir())
	require.NoError(t, err)

	printed := run(t, TopologyCommand(&remote.Planner{}), tree)
	assert.Contains(t, printed, "0000:12:00.0 +3  NODE  PIX   NODE  NODE  NODE  NODE  NODE  NODE  SYS\n")
	assert.Contains(t, printed, "GPU14  GPU15\n")
	for line := range strings.Lines(printed) {
		assert.LessOrEqual(t, len(line), 81, line)
	}
}

func TestTopologyJSON(t *testing.T) {
	tree, err := sysfstest.GPUServer()[:4].Write(t.TempDir())
	require.NoError(t, err)
	assert.JSONEq(t, `{"complete": true, "gpus": [{"pciAddress": "0000:19:00.0", "nearestNics": ["0000:1a:00.0"],
		"distances": {"0000:01:00.0": "NODE", "0000:1a:00.0": "PIX"}}]}`, run(t, TopologyCommand(&remote.Planner{}), tree, "-o", "json"))
}
