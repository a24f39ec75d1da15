package probe_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/services/probe"
)

func gpuAt(address string) *nodemusterv1.Device {
	return &nodemusterv1.Device{PciAddress: address, Kind: &nodemusterv1.Device_Gpu{Gpu: &nodemusterv1.Gpu{}}}
}

func describe(faults []*nodemusterv1.Fault) (texts []string) {
	for _, f := range faults {
		texts = append(texts, fault.Describe(f))
	}
	return texts
}

func await(t *testing.T, monitor *probe.Monitor, done func(*nodemusterv1.Inventory) bool) *nodemusterv1.Inventory {
	for {
		inventory, changed := monitor.Feed().Latest()
		if done(inventory) {
			return inventory
		}
		select {
		case <-changed:
		case <-time.After(time.Minute):
			require.FailNow(t, "the inventory did not change", inventory)
		}
	}
}

func TestKernelLogJoinsTheScan(t *testing.T) {
	narrow := []*nodemusterv1.Fault{fault.New(fault.PcieLinkNarrow, 0, "0000:1b:00.2", "x4")}
	scanned := &nodemusterv1.Inventory{
		Complete: true, BootId: "boot", Faults: narrow,
		Devices: fault.Attach([]*nodemusterv1.Device{gpuAt("0000:1b:00.2"), gpuAt("0000:1b:00.4")}, narrow),
	}
	// After the first, each scan hangs until the test gives it an error.
	failures, first := make(chan error), true
	defer close(failures)
	monitor, err := probe.NewMonitor(func() (*nodemusterv1.Inventory, error) {
		if first {
			first = false
			return scanned, nil
		}
		return scanned, <-failures
	})
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "kmsg"))
	require.NoError(t, err)
	defer log.Close()
	_, err = log.WriteString("4,7,0,-;NVRM: Xid (PCI:0000:1b:00): 48, before the start\n")
	require.NoError(t, err)

	monitor.FollowKernelLog(t.Context(), log.Name(), t.TempDir())
	inventory, _ := monitor.Feed().Latest()
	both := []string{"0000:1b:00.2 has Xid 48: before the start", "0000:1b:00.2 has PcieLinkNarrow: x4"}
	assert.Equal(t, both, describe(inventory.GetFaults()))
	assert.Equal(t, both, describe(inventory.GetDevices()[0].GetFaults()))
	assert.Empty(t, inventory.GetDevices()[1].GetFaults())
	assert.EqualValues(t, 7, inventory.GetKernelLog().GetFirstNewSequence())
	assert.Len(t, scanned.GetDevices()[0].GetFaults(), 1, "the scanner's own is not modified")

	go monitor.Run(t.Context(), time.Millisecond, nil)
	failures <- errors.New("sys has gone")
	await(t, monitor, func(i *nodemusterv1.Inventory) bool { return !i.GetComplete() })
	_, err = log.WriteString("4,8,0,-;NVRM: Xid (PCI:0000:1b:00): 79, while a scan hangs\n")
	require.NoError(t, err)
	inventory = await(t, monitor, func(i *nodemusterv1.Inventory) bool { return len(i.GetFaults()) == 2 })
	assert.Equal(t, []string{both[0], "0000:1b:00.2 has Xid 79: while a scan hangs"}, describe(inventory.GetFaults()))
	assert.Equal(t, "boot", inventory.GetBootId())
}

func TestMissingKernelLogIsLoggedOnce(t *testing.T) {
	logged := captureLog(t)
	monitor, err := probe.NewMonitor(func() (*nodemusterv1.Inventory, error) { return boot("first"), nil })
	require.NoError(t, err)
	inventory, _ := monitor.Feed().Latest()
	assert.Nil(t, inventory.GetKernelLog())

	folder := t.TempDir()
	monitor.FollowKernelLog(t.Context(), filepath.Join(folder, "kmsg"), folder)
	inventory, _ = monitor.Feed().Latest()
	assert.True(t, inventory.GetComplete())
	assert.Contains(t, inventory.GetKernelLog().GetError(), "no such file")
	assert.Equal(t, 1, logged("cannot read the kernel's log"))
}
