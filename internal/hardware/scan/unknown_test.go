package scan_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

type change = func(*sysfstest.Tree) error

func TestFailedReadMarksOneField(t *testing.T) {
	unreadable := func(attribute string) change {
		return func(tree *sysfstest.Tree) error { return tree.Unreadable(nic0, attribute) }
	}
	unlistable := func(dir string) change {
		return func(tree *sysfstest.Tree) error {
			return errors.Join(os.RemoveAll(tree.Path(nic0, dir)), tree.Set(nic0, dir, ""))
		}
	}
	for name, test := range map[string]struct {
		damage change
		want   []string
	}{
		"the interfaces cannot be listed":   {unlistable("net"), []string{"nic.interfaces"}},
		"the RDMA devices cannot be listed": {unlistable("infiniband"), []string{"nic.rdmaDevices", "nic.rdmaPorts"}},
		"the ports cannot be listed":        {unlistable("infiniband/mlx5_0/ports"), []string{"nic.rdmaPorts"}},
		"a port's state":                    {func(tree *sysfstest.Tree) error { return tree.UnreadablePorts(nic0) }, []string{"nic.rdmaPorts"}},
		"a port's rate":                     {unreadable("infiniband/mlx5_0/ports/1/rate"), []string{"nic.rdmaPorts"}},
		"an interface's state":              {unreadable("net/ib0/operstate"), []string{"nic.interfaces"}},
		"config":                            {unreadable("config"), []string{"responding"}},
		"the count of VFs":                  {unreadable("sriov_numvfs"), []string{"nic.numVfs"}},
		"VFs that are not on the bus yet":   {func(tree *sysfstest.Tree) error { return tree.Set(nic0, "sriov_numvfs", "4") }, []string{"nic.numVfs"}},
		"an MTU, which marks nothing":       {unreadable("net/ib0/mtu"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			tree := write(t, sysfstest.GPUServer()[2:6])
			require.NoError(t, errors.Join(test.damage(tree), tree.FallOffBus(gpu0)))
			inventory := scanOnce(t, tree)

			assert.Equal(t, test.want, find(inventory, nic0).GetUnknown())
			assert.False(t, find(inventory, nic0).GetNic().GetHandedOver())
			assert.Equal(t, test.want == nil, inventory.GetComplete())
			require.Len(t, inventory.GetUnreadable(), 1)
			assert.Equal(t, nic0, inventory.GetUnreadable()[0].GetSubject())
			assert.Len(t, inventory.GetPci(), 4)
			assert.Equal(t, new(false), find(inventory, gpu0).Responding)
			assert.Empty(t, find(inventory, sysfstest.InfiniBandAddress(1)).GetUnknown())
		})
	}
}

func TestFunctionWithNoIDsStaysOnTheBus(t *testing.T) {
	tree := write(t, oneGPU)
	require.NoError(t, errors.Join(tree.Set(gpu0, "modalias", ""), tree.Set(gpu0, "device", "")))
	inventory := scanOnce(t, tree)
	inventory.Host = nil
	assertJSON(t, `{"pci": [{"pciAddress": "0000:19:00.0", "pciClass": "0302"}],
		"unreadable": [{"subject": "0000:19:00.0", "error": "modalias: malformed"}]}`, inventory)
}

func TestVirtualFunctionsAreCountedWhateverTheirClass(t *testing.T) {
	machine := sysfstest.SRIOVHost()
	machine[1].ClassID = "0108"
	tree := write(t, machine)
	assert.Equal(t, new(int32(4)), find(scanOnce(t, tree), machine[0].Address).GetNic().NumVfs)

	require.NoError(t, tree.Set(machine[0].Address, "sriov_numvfs", "0"))
	assert.Equal(t, []string{"nic.numVfs"}, find(scanOnce(t, tree), machine[0].Address).GetUnknown())
}

func TestHandOver(t *testing.T) {
	of := func(do func(*sysfstest.Tree, string) error) change {
		return func(tree *sysfstest.Tree) error { return do(tree, nic0) }
	}
	drop := func(dir string) change {
		return func(tree *sysfstest.Tree) error { return os.RemoveAll(tree.Path(nic0, dir)) }
	}
	var (
		exclusive = func(tree *sysfstest.Tree) error { return tree.SetExclusiveRDMA(true) }
		shared    = func(tree *sysfstest.Tree) error { return tree.SetExclusiveRDMA(false) }
		vfio      = func(tree *sysfstest.Tree) error { return tree.Bind(nic0, "vfio-pci") }
		moveAll   = of((*sysfstest.Tree).MoveAllToPod)
		hideRDMA  = of((*sysfstest.Tree).HideRDMA)
		all       = []string{"nic.interfaces", "nic.rdmaDevices", "nic.rdmaPorts"}
	)
	for name, test := range map[string]struct {
		changes []change
		want    []string
	}{
		"it is bound to vfio-pci":                   {[]change{vfio}, all},
		"vfio-pci has put it to sleep":              {[]change{vfio, of((*sysfstest.Tree).Sleep)}, all},
		"its interface is in a pod":                 {[]change{of((*sysfstest.Tree).MoveToPod)}, all[:1]},
		"its interface and RDMA device are":         {[]change{exclusive, moveAll}, all},
		"a copy has lost the empty folders":         {[]change{exclusive, drop("net"), drop("infiniband")}, all},
		"it has only an RDMA device, as an EFA has": {[]change{exclusive, drop("net"), hideRDMA}, all[1:]},
		"both go in shared mode":                    {[]change{shared, moveAll}, nil},
		"only the RDMA device goes":                 {[]change{exclusive, hideRDMA}, nil},
		"its interface is unregistered":             {[]change{exclusive, drop("net")}, nil},
		"it has no driver":                          {[]change{exclusive, of((*sysfstest.Tree).Unbind)}, nil},
		"it is dead":                                {[]change{exclusive, moveAll, of((*sysfstest.Tree).FallOffBus)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			tree := write(t, sysfstest.GPUServer()[2:4])
			for _, change := range test.changes {
				require.NoError(t, change(tree))
			}
			inventory := scanOnce(t, tree)
			assert.Equal(t, test.want, find(inventory, nic0).GetUnknown())
			assert.Equal(t, test.want != nil, find(inventory, nic0).GetNic().GetHandedOver())
			assert.True(t, inventory.GetComplete(), fmt.Sprint(inventory.GetUnreadable()))
			assert.Empty(t, inventory.GetUnreadable())
		})
	}
}

func TestVirtualFunctionThatIsBeingRemovedIsNoDeadNIC(t *testing.T) {
	const pf, vf = "0000:3b:00.0", "0000:3b:01.3"
	unlink := func(tree *sysfstest.Tree) error { return os.Remove(tree.Path(vf, "physfn")) }
	check := func(inventory *nodemusterv1.Inventory) {
		t.Helper()
		assert.Nil(t, find(inventory, vf))
		assert.Empty(t, inventory.GetFaults())
		assert.Equal(t, []string{"nic.numVfs"}, find(inventory, pf).GetUnknown())
		assert.False(t, inventory.GetComplete())
	}
	check(watch(t, sysfstest.SRIOVHost()).scanAfter(unlink))

	// One that is asleep or dead does not answer as a virtual function, so it must have been seen before.
	w := watch(t, sysfstest.SRIOVHost())
	w.scanAfter()
	check(w.scanAfter(unlink, func(tree *sysfstest.Tree) error { return tree.FallOffBus(vf) }))
	check(w.scanAfter())
}
