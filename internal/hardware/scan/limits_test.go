package scan_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestANICWithTooManyInterfacesHidesOnlyThose(t *testing.T) {
	tree := write(t, nicWith(sysfstest.Interface{Name: "eth0"}))
	add := func(i int) { require.NoError(t, os.Symlink("eth0", tree.Path(nic0, "net", fmt.Sprint("eth", i)))) }
	for i := 1; i < 1024; i++ {
		add(i)
	}
	require.Len(t, find(scanOnce(t, tree), nic0).GetNic().GetInterfaces(), 1024)

	add(1024)
	inventory := scanOnce(t, tree)
	require.False(t, inventory.GetComplete())
	require.Equal(t, []string{"nic.interfaces"}, find(inventory, nic0).GetUnknown())
	require.Equal(t, "net: interfaces: must contain no more than 1024 items", inventory.GetUnreadable()[0].GetError())
}

func TestTooManyDevicesLeaveTheBusUnlisted(t *testing.T) {
	tree := write(t, nicWith())
	for i := range 4096 {
		require.NoError(t, os.Symlink(nic0, tree.Path(fmt.Sprintf("0001:%02x:%02x.%d", i/256, i/8%32, i%8))))
	}
	inventory := scanOnce(t, tree)
	require.False(t, inventory.GetComplete())
	require.Empty(t, inventory.GetPci())
	require.Equal(t, "bus/pci/devices: devices: must contain no more than 4096 items", inventory.GetUnreadable()[0].GetError())
}
