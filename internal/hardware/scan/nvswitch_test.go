package scan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// connectX returns the given functions of one ConnectX-7.
func connectX(rateGbps int, functions ...int) (machine sysfstest.Machine) {
	for _, i := range functions {
		machine = append(machine, sysfstest.Device{
			Address: fmt.Sprint("0000:05:00.", i), VendorID: "15b3", DeviceID: "1021", ClassID: "0207", Driver: "mlx5_core",
			RDMAPorts: []sysfstest.RDMAPort{{Device: fmt.Sprint("mlx5_", i), Port: 1, RateGbps: rateGbps, LinkLayer: "InfiniBand"}},
		})
	}
	return machine
}

func countNVSwitches(inventory *nodemusterv1.Inventory) (n int) {
	for _, device := range inventory.GetDevices() {
		if device.GetNvswitch() != nil {
			n++
		}
	}
	return n
}

func TestNVSwitchManagementFunctions(t *testing.T) {
	withVFs := connectX(100, 0, 1, 2, 3)
	withVFs[2].Physfn, withVFs[3].Physfn = withVFs[0].Address, withVFs[0].Address
	for name, test := range map[string]struct {
		machine sysfstest.Machine
		want    int
	}{
		"all four":                         {slices.Concat(oneGPU, connectX(100, 0, 1, 2, 3)), 4},
		"the first has vanished":           {slices.Concat(oneGPU, connectX(100, 1, 2, 3)), 3},
		"the last has vanished":            {slices.Concat(oneGPU, connectX(100, 0, 1, 2)), 3},
		"a card with two ports":            {slices.Concat(oneGPU, connectX(100, 0, 1)), 0},
		"a card with virtual functions":    {slices.Concat(oneGPU, withVFs), 0},
		"fabric adapters in one VM's slot": {slices.Concat(oneGPU, connectX(400, 0), connectX(40, 1, 2, 3)), 0},
		"a machine with no GPU":            {connectX(100, 0, 1, 2, 3), 0},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, countNVSwitches(scanOnce(t, write(t, test.machine))))
		})
	}
}

func TestManagementFunctionsKeepTheirKind(t *testing.T) {
	tree := write(t, slices.Concat(oneGPU, connectX(100, 0, 1, 2, 3)))
	require.NoError(t, tree.Unbind("0000:05:00.0"))
	scanner, err := scan.New(tree.Root)
	require.NoError(t, err)
	inventory, err := scanner.Scan()
	require.NoError(t, err)
	assert.Equal(t, 4, countNVSwitches(inventory))

	for _, address := range []string{gpu0, "0000:05:00.2", "0000:05:00.3"} {
		require.NoError(t, tree.Remove(address))
	}
	inventory, err = scanner.Scan()
	require.NoError(t, err)
	assert.Equal(t, 2, countNVSwitches(inventory))
}

func TestPlaneManagementDevicesAreLeftOut(t *testing.T) {
	machine := connectX(800, 0)
	for plane := range 4 {
		machine[0].RDMAPorts = append(machine[0].RDMAPorts, sysfstest.RDMAPort{Device: "smi0", Port: plane + 1, RateGbps: 200})
	}
	assertJSON(t, `{"rdmaDevices": ["mlx5_0"],
		"rdmaPorts": [{"device": "mlx5_0", "port": 1, "active": true, "state": "ACTIVE", "rateGbps": 800, "linkLayer": "InfiniBand"}]}`,
		scanOnce(t, write(t, machine)).GetDevices()[0].GetNic())
}
