package scan_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/feature"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func rescanner(t *testing.T, tree *sysfstest.Tree) func() *nodemusterv1.Inventory {
	scanner, err := scan.New(tree.Root)
	require.NoError(t, err)
	return func() *nodemusterv1.Inventory {
		inventory, err := scanner.Scan()
		require.NoError(t, err)
		return inventory
	}
}

func TestABrokenHostLeavesTheScanComplete(t *testing.T) {
	const bootID = "proc/sys/kernel/random/boot_id"
	tree := write(t, sysfstest.PlainVM())
	require.NoError(t, errors.Join(tree.AddHost(), tree.SetFile(bootID, "first"), tree.SetFeatureFile("gfd", "nvidia.com/gpu.count=8")))
	rescan := rescanner(t, tree)
	inventory := rescan()
	assert.Equal(t, "ubuntu", inventory.GetHost().GetOsRelease()["ID"])
	require.Len(t, inventory.GetFeatureFiles(), 1)
	assertJSON(t, `{"name": "gfd", "labels": {"nvidia.com/gpu.count": "8"}}`, inventory.GetFeatureFiles()[0])

	require.NoError(t, errors.Join(os.RemoveAll(filepath.Join(tree.Root, "etc")), tree.SetFile(feature.Folder, "")))
	inventory = rescan()
	assert.True(t, inventory.GetComplete())
	assert.Equal(t, []string{"osRelease"}, inventory.GetHost().GetUnknown())
	require.Len(t, inventory.GetUnreadable(), 1)
	assert.Equal(t, "etc/os-release", inventory.GetUnreadable()[0].GetSubject())
	assert.Contains(t, inventory.GetFeatureFilesError(), "not a directory")

	require.NoError(t, tree.SetFile(bootID, "second"))
	assert.Contains(t, rescan().GetHost().GetAbsent(), "osRelease", "this boot never had one")
}

func TestEveryFunctionHasItsSubsystemAndTotalVFs(t *testing.T) {
	const address = "0000:6b:00.0"
	tree := write(t, sysfstest.Machine{{
		Address: address, VendorID: "8086", DeviceID: "4940", ClassID: "0b40", SubsystemVendorID: "1028", SubsystemDeviceID: "0a6b", TotalVFs: 16,
	}})
	const want = `{"pciAddress": "0000:6b:00.0", "vendorId": "8086", "deviceId": "4940", "pciClass": "0b40",
		"subsystemVendorId": "1028", "subsystemDeviceId": "0a6b", "totalVfs": %d}`
	rescan := rescanner(t, tree)
	assertJSON(t, fmt.Sprintf(want, 16), rescan().GetPci()[0])

	require.NoError(t, errors.Join(tree.Set(address, "sriov_totalvfs", "0"), os.Remove(tree.Path(address, "modalias"))))
	assertJSON(t, fmt.Sprintf(want, 0), rescan().GetPci()[0])
}
