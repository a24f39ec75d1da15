package scan_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func nicWith(interfaces ...sysfstest.Interface) sysfstest.Machine {
	return sysfstest.Machine{{Address: nic0, VendorID: "15b3", DeviceID: "101d", ClassID: "0200", Interfaces: interfaces}}
}

func TestVirtualFunctions(t *testing.T) {
	inventory := scanOnce(t, write(t, sysfstest.SRIOVHost()))
	assert.Len(t, inventory.GetDevices(), 2+8)
	assert.Equal(t, new(int32(4)), find(inventory, "0000:3b:00.1").GetNic().NumVfs)

	vfio := find(inventory, "0000:3b:02.3")
	assert.Equal(t, "vfio-pci", vfio.GetDriver())
	assert.Equal(t, "0000:3b:00.1", vfio.GetPhysfn())
	assert.True(t, vfio.GetResponding(), "its ids read all ones, as every virtual function's do")
	assertJSON(t, `{"handedOver": true}`, vfio.GetNic())
}

func TestVirtioNIC(t *testing.T) {
	assertJSON(t, `{"interfaces": [{"name": "eth0", "mac": "02:00:00:00:00:01", "mtu": 1500, "state": "up"}]}`,
		find(scanOnce(t, write(t, sysfstest.PlainVM())), "0000:00:03.0").GetNic())
}

func TestRepresentorsAreLeftOut(t *testing.T) {
	interfaces := []sysfstest.Interface{{Name: "uplink", PortName: "p0"}}
	for _, port := range []string{"pf0", "pf0vf12", "pf1sf88", "c1pf0", "c1pf0vf0"} {
		interfaces = append(interfaces, sysfstest.Interface{Name: "a" + port, PortName: port})
	}
	assertJSON(t, `{"interfaces": [{"name": "uplink", "mtu": 1500, "state": "up"}]}`,
		find(scanOnce(t, write(t, nicWith(interfaces...))), nic0).GetNic())
}

func TestBondIsNotAnyMaster(t *testing.T) {
	tree := write(t, nicWith(sysfstest.Interface{Name: "bonded", Bond: "bond0"}, sysfstest.Interface{Name: "bridged"}))
	require.NoError(t, os.Symlink("../br0", tree.Path(nic0, "net/bridged/master")))
	interfaces := find(scanOnce(t, tree), nic0).GetNic().GetInterfaces()
	assert.Equal(t, "bond0", interfaces[0].GetBond())
	assert.Empty(t, interfaces[1].GetBond())
}

func TestPortDown(t *testing.T) {
	tree := write(t, sysfstest.SRIOVHost())
	require.NoError(t, tree.PortDown("0000:3b:00.0"))
	require.NoError(t, tree.Set("0000:3b:00.0", "infiniband/mlx5_0/ports/2/state", "garbled"))
	require.NoError(t, tree.Set("0000:3b:00.0", "infiniband/portless/fw_ver", "1"))
	assertJSON(t, `{"totalVfs": 8, "numVfs": 4, "rdmaDevices": ["mlx5_0", "portless"],
		"interfaces": [{"name": "ens1f0", "mac": "02:00:00:00:00:00", "mtu": 1500, "state": "down"}],
		"rdmaPorts": [
			{"device": "mlx5_0", "port": 1, "active": false, "state": "DOWN", "rateGbps": 100, "linkLayer": "Ethernet"},
			{"device": "mlx5_0", "port": 2}]}`, find(scanOnce(t, tree), "0000:3b:00.0").GetNic())
}

func TestTextThatIsNotUTF8(t *testing.T) {
	inventory := scanOnce(t, write(t, nicWith(sysfstest.Interface{Name: "eth0", MAC: "02:\xff"})))
	assert.Equal(t, "02:\uFFFD", find(inventory, nic0).GetNic().GetInterfaces()[0].GetMac())
}
