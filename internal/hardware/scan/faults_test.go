package scan_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// watcher scans one machine again after each change.
type watcher struct {
	t       *testing.T
	tree    *sysfstest.Tree
	scanner *scan.Scanner
}

func watch(t *testing.T, machine sysfstest.Machine) watcher {
	tree := write(t, machine)
	scanner, err := scan.New(tree.Root)
	require.NoError(t, err)
	return watcher{t, tree, scanner}
}

func (w watcher) scanAfter(changes ...change) *nodemusterv1.Inventory {
	w.t.Helper()
	for _, change := range changes {
		require.NoError(w.t, change(w.tree))
	}
	inventory, err := w.scanner.Scan()
	require.NoError(w.t, err)
	require.NoError(w.t, protovalidate.Validate(inventory))
	return inventory
}

func (w watcher) faultsAfter(changes ...change) []string {
	w.t.Helper()
	return describeFaults(w.scanAfter(changes...))
}

func describeFaults(inventory *nodemusterv1.Inventory) (faults []string) {
	for _, f := range inventory.GetFaults() {
		faults = append(faults, fault.Describe(f))
	}
	return faults
}

func set(address, attribute string, value any) change {
	return func(tree *sysfstest.Tree) error { return tree.Set(address, attribute, fmt.Sprint(value)) }
}

func setFile(name string, value any) change {
	return func(tree *sysfstest.Tree) error { return tree.SetFile(name, fmt.Sprint(value)) }
}

func accelerator(address, vendor, class, driver string) sysfstest.Device {
	return sysfstest.Device{Address: address, VendorID: vendor, DeviceID: "1020", ClassID: class, Driver: driver}
}

func TestCounters(t *testing.T) {
	const port = "infiniband/mlx5_0/ports/1/counters/"
	inNIC := func(address, file string) func(int) change {
		return func(n int) change { return set(address, file, n) }
	}
	inFile := func(file string) func(int) change { return func(n int) change { return setFile(file, n) } }
	neuron := accelerator(gpu0, "1d0f", "0880", "neuron-driver")
	for name, test := range map[string]struct {
		machine sysfstest.Machine
		count   func(int) change
		want    []string
	}{
		"a port flaps":       {rail(), inNIC(nic0, port+"link_downed"), []string{nic0 + " has LinkFlapping: mlx5_0 port 1 keeps going down"}},
		"an interface flaps": {rail(), inNIC(nic0, "net/ib0/carrier_changes"), []string{nic0 + " has LinkFlapping: ib0 keeps going down"}},
		"symbol errors":      {rail(), inNIC(nic0, port+"symbol_error"), []string{nic0 + " has RdmaErrors: symbol_error is rising on mlx5_0 port 1"}},
		"an AMD GPU's memory": {
			sysfstest.Machine{accelerator(gpu0, "1002", "1200", "amdgpu")},
			func(n int) change { return set(gpu0, "ras/umc_err_count", fmt.Sprintf("ue: %d\nce: 0\nde: 0", n)) },
			[]string{gpu0 + " has MemoryErrors: its umc block counted an uncorrectable error"},
		},
		"errors that it corrected": {
			sysfstest.Machine{accelerator(gpu0, "1002", "1200", "amdgpu")},
			func(n int) change { return set(gpu0, "ras/umc_err_count", fmt.Sprintf("ue: 0\nce: %d", n)) }, nil,
		},
		"the only Neuron device": {
			sysfstest.Machine{neuron}, inFile("sys/devices/virtual/neuron_device/neuron0/stats/hardware/mem_ecc_uncorrected"),
			[]string{gpu0 + " has MemoryErrors: mem_ecc_uncorrected rose on neuron0"},
		},
		"one of two, under a newer driver": {
			sysfstest.Machine{neuron, accelerator(nic0, "1d0f", "0880", "neuron-driver")},
			inFile("sys/devices/virtual/neuron_device/neuron1/health_status/ecc_counters/sram_ecc_uncorrected"),
			[]string{"the host has MemoryErrors: sram_ecc_uncorrected rose on neuron1"},
		},
		"the host's memory": {
			rail(), inFile("sys/devices/system/edac/mc/mc1/ue_count"),
			[]string{"the host has HostMemoryErrors: memory controller mc1 counted an uncorrectable error"},
		},
		"a virtual function flaps": {sysfstest.SRIOVHost(), inNIC("0000:3b:01.0", "net/ens1f0v0/carrier_changes"), nil},
		"a cloud's NIC flaps":      {sysfstest.PlainVM(), inNIC("0000:00:03.0", "virtio0/net/eth0/carrier_changes"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := watch(t, test.machine)
				assert.Empty(t, w.faultsAfter(test.count(7)), "what was counted before the first scan")
				time.Sleep(10 * time.Second)
				assert.Equal(t, test.want, w.faultsAfter(test.count(207)))
				time.Sleep(fault.Lasts - time.Second)
				assert.Equal(t, test.want, w.faultsAfter(test.count(0)))
				time.Sleep(time.Second)
				assert.Empty(t, w.faultsAfter())
			})
		})
	}
}

func TestFaultIsOnItsDeviceAndEndsWithAReboot(t *testing.T) {
	const changes, bootID = "net/ib0/carrier_changes", "proc/sys/kernel/random/boot_id"
	w := watch(t, rail())
	inventory := w.scanAfter(set(nic0, changes, 0), setFile(bootID, "first"), setFile("proc/stat", "cpu 1 2\nbtime 1700000000"))
	assert.Equal(t, "first", inventory.GetBootId())
	assert.EqualValues(t, 1700000000, inventory.GetBootTime().GetSeconds())

	inventory = w.scanAfter(set(nic0, changes, 8))
	require.Len(t, inventory.GetFaults(), 1)
	assert.Equal(t, inventory.GetFaults(), find(inventory, nic0).GetFaults())
	assert.Empty(t, find(inventory, gpu0).GetFaults())

	inventory = w.scanAfter(setFile(bootID, "second"))
	assert.Equal(t, "second", inventory.GetBootId())
	assert.Empty(t, inventory.GetFaults())
}

func TestNewInterfaceCountsAfresh(t *testing.T) {
	const changes = "net/ib0/carrier_changes"
	w := watch(t, rail())
	assert.Empty(t, w.faultsAfter(set(nic0, "net/ib0/ifindex", 4), set(nic0, changes, 1)))
	assert.Empty(t, w.faultsAfter(set(nic0, "net/ib0/ifindex", 9), set(nic0, changes, 20)), "created again")
	assert.Empty(t, w.faultsAfter(func(tree *sysfstest.Tree) error { return tree.MoveToPod(nic0) }))
	assert.Empty(t, w.faultsAfter(func(tree *sysfstest.Tree) error {
		return errors.Join(tree.Restore(nic0), tree.Set(nic0, "net/ib0/ifindex", "9"), tree.Set(nic0, changes, "40"))
	}), "back from a pod")
}

func TestGaudiStatus(t *testing.T) {
	for status, want := range map[string][]string{
		"Operational":                   nil,
		"in reset after device release": nil,
		"In reset":                      {gpu0 + " has InReset: its driver gives its status as in reset"},
		"Malfunction":                   {gpu0 + " has Malfunction: its driver gives its status as malfunction"},
		"disabled":                      {gpu0 + " has Malfunction: its driver gives its status as disabled"},
	} {
		t.Run(status, func(t *testing.T) {
			machine := sysfstest.Machine{accelerator(gpu0, "1da3", "1200", "habanalabs"), accelerator(nic0, "1da3", "1200", "habanalabs")}
			assert.Equal(t, want, watch(t, machine).faultsAfter(set(gpu0, "status", status)))
			for _, dir := range []string{"sys/class/habanalabs/hl1/", "sys/class/accel/accel1/device/"} {
				assert.Equal(t, want, watch(t, machine).faultsAfter(setFile(dir+"status", status), setFile(dir+"pci_addr", gpu0)), dir)
			}
		})
	}
}

func TestReconfiguringAnAdapterIsNotFlapping(t *testing.T) {
	const adapter, changes = "0000:3b:00.0", "net/ens1f0/carrier_changes"
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, sriovtest.TwoPorts(0))
		assert.Empty(t, w.faultsAfter(set(adapter, changes, 0)))
		for edit, mtu := range []int{4000, 9000, 1500} {
			assert.Empty(t, w.faultsAfter(set(adapter, "net/ens1f0/mtu", mtu), set(adapter, changes, 4*(edit+1))))
		}
		flapping := []string{adapter + " has LinkFlapping: ens1f0 keeps going down"}
		assert.Equal(t, flapping, w.faultsAfter(set(adapter, changes, 20)))
		assert.Equal(t, flapping, w.faultsAfter(set(adapter, "net/ens1f0/mtu", 9000)), "an edit does not end a fault")
	})
}
