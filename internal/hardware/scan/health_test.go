package scan_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

var oneGPU = sysfstest.Machine{{Address: gpu0, VendorID: "10de", DeviceID: "2330", ClassID: "0302"}}

func TestResponding(t *testing.T) {
	const ones = "\xff\xff\xff\xff\xff\xff\xff\xff"
	type files = map[string]string
	for name, test := range map[string]struct {
		files files
		want  *bool
	}{
		"healthy":                               {files{}, new(true)},
		"config reads all ones":                 {files{"config": ones}, new(false)},
		"only the link's width shows it dead":   {files{"config": "", "current_link_width": "63"}, new(false)},
		"a hypervisor still answers for its id": {files{"config": "\xde\x10\x30\x23\x06\x00\xff\xff"}, new(false)},
		"only the link shows it alive":          {files{"config": ""}, new(true)},
		"nothing live can be read":              {files{"config": "", "current_link_width": "255"}, nil},
		"asleep":                                {files{"config": ones, "power_state": "D3hot"}, nil},
		"suspended, on a kernel with no state":  {files{"config": ones, "power_state": "", "power/runtime_status": "suspended"}, nil},
		"powered off while it should run":       {files{"config": ones, "power_state": "D3cold"}, new(false)},
	} {
		t.Run(name, func(t *testing.T) {
			tree := write(t, oneGPU)
			for attribute, value := range test.files {
				require.NoError(t, tree.Set(gpu0, attribute, value))
			}
			assert.Equal(t, test.want, find(scanOnce(t, tree), gpu0).Responding)
		})
	}
}

func TestGPUOffTheBusIsListedAndComesBack(t *testing.T) {
	tree := write(t, oneGPU)
	require.NoError(t, tree.FallOffBus(gpu0))
	inventory := scanOnce(t, tree)
	assert.True(t, inventory.GetComplete())
	assert.Equal(t, new(false), find(inventory, gpu0).Responding)
	assert.Nil(t, find(inventory, gpu0).GetLink())

	require.NoError(t, tree.Restore(gpu0))
	assert.True(t, find(scanOnce(t, tree), gpu0).GetResponding())
}

func TestSleepingDeviceIsNotAsked(t *testing.T) {
	tree := write(t, oneGPU)
	require.NoError(t, tree.Sleep(gpu0))
	// Reading any of these would now be reported as an error.
	for _, live := range []string{"config", "current_link_width", "max_link_width", "max_link_speed"} {
		require.NoError(t, os.Remove(tree.Path(gpu0, live)))
		require.NoError(t, os.Mkdir(tree.Path(gpu0, live), 0o755))
	}
	assert.Empty(t, scanOnce(t, tree).GetUnreadable())
}

func TestIdlingChangesNothing(t *testing.T) {
	tree := write(t, oneGPU)
	scanner, err := scan.New(tree.Root)
	require.NoError(t, err)
	busy, err := scanner.Scan()
	require.NoError(t, err)

	for _, idle := range []func() error{
		func() error { return tree.Set(gpu0, "current_link_speed", "2.5 GT/s PCIe") },
		func() error { return tree.Sleep(gpu0) },
		func() error { return nil },
	} {
		require.NoError(t, idle())
		inventory, err := scanner.Scan()
		require.NoError(t, err)
		assertJSON(t, protojson.Format(busy), inventory)
	}
}

func TestDeadDeviceHasNoLinkWhateverItsFilesSay(t *testing.T) {
	tree := write(t, oneGPU)
	require.NoError(t, tree.FallOffBus(gpu0))
	require.NoError(t, tree.Set(gpu0, "max_link_speed", "64.0 GT/s PCIe"))
	assert.Nil(t, find(scanOnce(t, tree), gpu0).GetLink())
}
