package scan_test

import (
	"os"
	"path/filepath"
	"testing"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

var gpu0, nic0 = sysfstest.GPUAddress(0), sysfstest.InfiniBandAddress(0)

// write gives the machine a pci.ids of its own, so that the host's plays no part.
func write(tb testing.TB, machine sysfstest.Machine) *sysfstest.Tree {
	tb.Helper()
	tree, err := machine.Write(tb.TempDir())
	require.NoError(tb, err)
	writeNames(tb, tree, "# names\r\n10de  NVIDIA Corporation\r\n\t2330  GH100 [H100 SXM5 80GB]\r\n")
	return tree
}

func writeNames(tb testing.TB, tree *sysfstest.Tree, content string) {
	tb.Helper()
	dir := filepath.Join(tree.Root, "usr/share/hwdata")
	require.NoError(tb, os.MkdirAll(dir, 0o755))
	require.NoError(tb, os.WriteFile(filepath.Join(dir, "pci.ids"), []byte(content), 0o644))
}

// scanOnce also checks that a planner would accept the result.
func scanOnce(t require.TestingT, tree *sysfstest.Tree) *nodemusterv1.Inventory {
	inventory, err := scan.Once(tree.Root)
	require.NoError(t, err)
	require.NoError(t, protovalidate.Validate(inventory))
	_, err = proto.Marshal(inventory)
	require.NoError(t, err)
	return inventory
}

func find(inventory *nodemusterv1.Inventory, address string) *nodemusterv1.Device {
	for _, device := range inventory.GetDevices() {
		if device.GetPciAddress() == address {
			return device
		}
	}
	return nil
}

func gpusOf(inventory *nodemusterv1.Inventory) (addresses []string) {
	for _, device := range inventory.GetDevices() {
		if device.GetGpu() != nil {
			addresses = append(addresses, device.GetPciAddress())
		}
	}
	return addresses
}

func assertJSON(t *testing.T, want string, got proto.Message) {
	t.Helper()
	assert.JSONEq(t, want, protojson.Format(got))
}

func TestGPUServer(t *testing.T) {
	inventory := scanOnce(t, write(t, sysfstest.GPUServer()))

	assert.Len(t, inventory.GetDevices(), 8+8+4+1)
	assertJSON(t, `{"pciAddress": "0000:19:00.0", "vendorId": "10de", "deviceId": "2330", "pciClass": "0302",
		"vendorName": "NVIDIA Corporation", "productName": "GH100 [H100 SXM5 80GB]", "driver": "nvidia",
		"numaNode": 0, "iommuGroup": 20, "responding": true, "link": {"maxSpeedGts": 32, "maxWidth": 16, "width": 16},
		"pciPath": ["pci0000:16", "0000:16:01.0", "0000:17:00.0", "0000:18:00.0"], "gpu": {}}`, find(inventory, gpu0))
	assertJSON(t, `{"totalVfs": 16, "numVfs": 0, "rdmaDevices": ["mlx5_0"],
		"interfaces": [{"name": "ib0", "mtu": 1500, "speedMbps": 400000, "state": "up",
			"mac": "00:00:10:49:fe:80:00:00:00:00:00:00:02:00:02:00:00:00:00:00"}],
		"rdmaPorts": [{"device": "mlx5_0", "port": 1, "active": true, "state": "ACTIVE", "rateGbps": 400, "linkLayer": "InfiniBand"}]}`,
		find(inventory, nic0).GetNic())

	require.Len(t, inventory.GetPci(), len(sysfstest.GPUServer()))
	assertJSON(t, `{"pciAddress": "0000:02:00.0", "vendorId": "1a03", "deviceId": "2000", "pciClass": "0300",
		"subsystemVendorId": "0000", "subsystemDeviceId": "0000"}`, inventory.GetPci()[1])

	inventory.Devices, inventory.Pci, inventory.Host = nil, nil, nil
	assertJSON(t, `{"complete": true}`, inventory) // a copy of a machine has no boot
}

func TestWrongSysrootIsAnError(t *testing.T) {
	tree := write(t, sysfstest.PlainVM())
	unmounted := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(unmounted, "sys"), 0o755))
	for name, sysroot := range map[string]string{
		"it does not exist":         filepath.Join(tree.Root, "nowhere"),
		"it is sys itself":          filepath.Join(tree.Root, "sys"),
		"it is a file":              tree.Path("0000:00:03.0", "vendor"),
		"nothing is mounted on sys": unmounted,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := scan.Once(sysroot)
			assert.ErrorContains(t, err, "must be the folder that holds sys/")
		})
	}
}

func TestCopyWithNoPCIDevicesIsIncomplete(t *testing.T) {
	tree := write(t, sysfstest.PlainVM()[:1])
	require.NoError(t, tree.Remove("0000:00:00.0"))
	inventory := scanOnce(t, tree)
	inventory.Host = nil
	assertJSON(t, `{"unreadable": [{"subject": "sys", "error": "bus/pci/devices: empty"}]}`, inventory)
}

func TestOneOddDeviceHidesNoOther(t *testing.T) {
	remove := func(tree *sysfstest.Tree, names ...string) {
		for _, name := range names {
			require.NoError(t, os.Remove(tree.Path(gpu0, name)))
		}
	}
	for name, test := range map[string]struct {
		damage     func(*sysfstest.Tree) error
		gpus       int
		complete   bool
		unreadable string
	}{
		"a GPU is unplugged": {
			damage: func(tree *sysfstest.Tree) error { return tree.Remove(gpu0) },
			gpus:   7, complete: true,
		},
		"a GPU vanishes after the bus was listed": {
			damage: func(tree *sysfstest.Tree) error {
				dir, err := filepath.EvalSymlinks(tree.Path(gpu0))
				require.NoError(t, err)
				return os.RemoveAll(dir)
			},
			gpus: 7, unreadable: "modalias: no such file or directory",
		},
		"its modalias is garbled, but its ids are there": {
			damage: func(tree *sysfstest.Tree) error { return tree.Set(gpu0, "modalias", "pci:v0000") },
			gpus:   8, complete: true,
		},
		"it has a class and no ids": {
			damage: func(tree *sysfstest.Tree) error { remove(tree, "vendor"); return tree.Set(gpu0, "modalias", "") },
			gpus:   7, unreadable: "modalias: malformed",
		},
		"an attribute fails": {
			damage: func(tree *sysfstest.Tree) error {
				remove(tree, "numa_node")
				return os.Mkdir(tree.Path(gpu0, "numa_node"), 0o755)
			},
			gpus: 8, complete: true, unreadable: "numa_node: is a directory",
		},
		"an attribute would block": {
			damage: func(tree *sysfstest.Tree) error {
				remove(tree, "numa_node")
				return unix.Mkfifo(tree.Path(gpu0, "numa_node"), 0o644)
			},
			gpus: 8, complete: true,
		},
		"a NIC's RDMA devices cannot be listed": {
			damage: func(tree *sysfstest.Tree) error { return tree.Set("0000:01:00.0", "infiniband", "") },
			gpus:   8, unreadable: "infiniband: not a directory",
		},
		"an entry on the bus is no address": {
			damage: func(tree *sysfstest.Tree) error { return os.Mkdir(tree.Path("odd"), 0o755) },
			gpus:   8, unreadable: "not a PCI address",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := write(t, sysfstest.GPUServer())
			require.NoError(t, test.damage(tree))
			inventory := scanOnce(t, tree)
			assert.Len(t, gpusOf(inventory), test.gpus)
			assert.Equal(t, test.complete, inventory.GetComplete())
			var unreadable string
			for _, entry := range inventory.GetUnreadable() {
				unreadable += entry.GetError()
			}
			assert.Equal(t, test.unreadable, unreadable)
		})
	}
}

func TestDevicesAreSortedByAddressWhateverTheDomain(t *testing.T) {
	var machine sysfstest.Machine
	want := []string{"0000:01:00.0", "c941:00:00.0", "10000:00:00.0", "20000:00:00.0"}
	for _, address := range want {
		machine = append(machine, sysfstest.Device{Address: address, VendorID: "10de", DeviceID: "2330", ClassID: "0302"})
	}
	inventory := scanOnce(t, write(t, machine))
	assert.True(t, inventory.GetComplete())
	assert.Equal(t, want, gpusOf(inventory))
	for i, function := range inventory.GetPci() {
		assert.Equal(t, want[i], function.GetPciAddress())
	}
	assert.Equal(t, []string{"pci20000:00"}, find(inventory, "20000:00:00.0").GetPciPath())
}

func TestNames(t *testing.T) {
	tree := write(t, sysfstest.GPUServer())
	scanner, err := scan.New(tree.Root)
	require.NoError(t, err)
	_, err = scanner.Scan()
	require.NoError(t, err)

	writeNames(t, tree, "10de  NVIDIA\n\t2330  H100\n\t27b8  L4\n")
	require.NoError(t, tree.Add(sysfstest.Device{Address: "0000:f0:00.0", VendorID: "10de", DeviceID: "27b8", ClassID: "0302"}))
	inventory, err := scanner.Scan()
	require.NoError(t, err)
	assert.Equal(t, "H100", find(inventory, gpu0).GetProductName())
	assert.Equal(t, "L4", find(inventory, "0000:f0:00.0").GetProductName(), "a second model, plugged in later")
	assert.Empty(t, find(inventory, nic0).GetVendorName(), "a vendor that is not listed")

	writeNames(t, tree, "10de  NVIDIA\n\t23")
	inventory = scanOnce(t, tree)
	assert.True(t, inventory.GetComplete(), "a truncated pci.ids costs only the names")
	assert.Empty(t, find(inventory, gpu0).GetProductName())
}
