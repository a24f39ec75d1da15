package scan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestPCIeErrors(t *testing.T) {
	const drive, drivePort = "0000:1b:00.0", "0000:18:02.0"
	machine := append(rail(), sysfstest.Device{
		Address: drive, VendorID: "144d", DeviceID: "a80a", ClassID: "0108", Bridges: []string{rootPort, upstreamPort, drivePort},
	}).WithBridges()
	count := func(address string, fatal, nonFatal int) change {
		return func(tree *sysfstest.Tree) error { return tree.SetPCIeErrors(address, fatal, nonFatal) }
	}
	rootFatal, rootNonFatal := set(rootPort, "aer_rootport_total_err_fatal", 4), set(rootPort, "aer_rootport_total_err_nonfatal", 4)
	fromRoot := []string{
		gpu0 + " has PcieFatalErrors: the port 0000:16:01.0 above it counted a fatal PCIe error",
		nic0 + " has PcieFatalErrors: the port 0000:16:01.0 above it counted a fatal PCIe error",
	}
	for name, test := range map[string]struct {
		changes []change
		want    []string
	}{
		"nothing new":                {nil, nil},
		"the counters start again":   {[]change{count(gpu0, 0, 0)}, nil},
		"the GPU counts it":          {[]change{rootNonFatal, count(gpu0, 3, 4)}, []string{gpu0 + " has PcieNonFatalErrors: it counted a non-fatal PCIe error"}},
		"the GPU and its port do":    {[]change{count(gpuPort, 4, 3), count(gpu0, 4, 3)}, []string{gpu0 + " has PcieFatalErrors: it counted a fatal PCIe error"}},
		"only the root port's total": {[]change{rootFatal}, fromRoot},
		"the NIC's port counts it": {
			[]change{rootFatal, count(nicPort, 4, 3)}, []string{nic0 + " has PcieFatalErrors: the port 0000:18:01.0 above it counted a fatal PCIe error"},
		},
		"a drive counts it":                      {[]change{rootNonFatal, count(drive, 3, 4)}, nil},
		"the drive's port counts it":             {[]change{rootFatal, count(drivePort, 4, 3)}, nil},
		"a drive's error is of another severity": {[]change{rootFatal, rootNonFatal, count(drive, 3, 4)}, fromRoot},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, machine)
			for _, device := range machine {
				require.NoError(t, w.tree.SetPCIeErrors(device.Address, 3, 3))
			}
			assert.Empty(t, w.faultsAfter(set(rootPort, "aer_rootport_total_err_fatal", 3), set(rootPort, "aer_rootport_total_err_nonfatal", 3)))
			assert.Equal(t, test.want, w.faultsAfter(test.changes...))
			assert.Equal(t, test.want, w.faultsAfter())
		})
	}
}
