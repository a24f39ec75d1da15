//go:build captures

package hardware

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

// expected is a capture's NAME.expected.json, in which null means that the capture does not say.
type expected struct {
	PCIDeviceCount                            int
	GPUs, OtherAccelerators, NICs, NVSwitches []expectedDevice
	RDMAPorts                                 map[string][]expectedPort
	GPUNICDistance                            map[string]map[string]string
}

type expectedDevice struct {
	PCIAddress, VendorID, DeviceID, PCIClass, Driver, IOMMUGroup, Physfn string
	NUMANode, TotalVFs, NumVFs                                           *int32
	PCIPath, Interfaces, RDMADevices                                     []string
	Link                                                                 expectedLink
}

type expectedLink struct {
	MaxSpeedGTs float64
	MaxWidth    int32
}

type expectedPort struct {
	Port                   int32
	State, Rate, LinkLayer string
}

func capturesFolder(tb testing.TB) string {
	tb.Helper()
	folder := os.Getenv("NODEMUSTER_CAPTURES")
	require.NotEmpty(tb, folder, "set NODEMUSTER_CAPTURES to the folder of captures")
	return folder
}

func unpack(tb testing.TB, name string) (sysroot string) {
	tb.Helper()
	sysroot = tb.TempDir()
	output, err := exec.CommandContext(tb.Context(), "tar", "-xzf", filepath.Join(capturesFolder(tb), name+".tar.gz"), "-C", sysroot).CombinedOutput()
	require.NoError(tb, err, "%s", output)
	return sysroot
}

func TestCaptures(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(capturesFolder(t), "*.expected.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".expected.json")
		t.Run(name, func(t *testing.T) {
			var want expected
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(content, &want))
			sysroot := unpack(t, name)
			inventory, err := scan.Once(sysroot)
			require.NoError(t, err)
			require.NoError(t, protovalidate.Validate(inventory))

			checkDevices(t, want, inventory)
			checkPorts(t, want, sysroot)
			checkHealthy(t, sysroot)
		})
	}
}

// checkHealthy scans twice, because a counter is judged only from its second reading.
func checkHealthy(t *testing.T, sysroot string) {
	t.Helper()
	scanner, err := scan.New(sysroot)
	require.NoError(t, err)
	first, err := scanner.Scan()
	require.NoError(t, err)
	second, err := scanner.Scan()
	require.NoError(t, err)
	assert.Empty(t, second.GetFaults())
	assert.True(t, proto.Equal(first, second), "the report of a healthy machine does not change")
}

func checkDevices(t *testing.T, want expected, inventory *nodemusterv1.Inventory) {
	t.Helper()
	devices, unreadable := map[string]*nodemusterv1.Device{}, map[string]bool{}
	var gpus, nics, nvswitches []expectedDevice
	for _, device := range inventory.GetDevices() {
		devices[device.GetPciAddress()] = device
		assert.NotEqual(t, new(false), device.Responding, device.GetPciAddress())
		assert.False(t, device.GetNic().GetPrimary(), device.GetPciAddress())
		switch {
		case device.GetGpu() != nil:
			gpus = append(gpus, describe(device))
		case device.GetNic() != nil:
			nics = append(nics, describe(device))
		default:
			nvswitches = append(nvswitches, describe(device))
		}
	}
	for _, entry := range inventory.GetUnreadable() {
		unreadable[entry.GetSubject()] = true
	}

	complete := want.PCIDeviceCount > 0
	identified := func(lists ...[]expectedDevice) (kept []expectedDevice) {
		for _, device := range slices.Concat(lists...) {
			if device.VendorID == "" {
				complete = false
				assert.True(t, unreadable[device.PCIAddress], "%s has no ids, so it must be named as unreadable", device.PCIAddress)
			} else {
				kept = append(kept, normalise(device))
			}
		}
		return kept
	}
	assert.ElementsMatch(t, identified(want.GPUs, want.OtherAccelerators), gpus)
	assert.ElementsMatch(t, identified(want.NICs), nics)
	assert.ElementsMatch(t, identified(want.NVSwitches), nvswitches)
	assert.Equal(t, complete, inventory.GetComplete())
	assert.Len(t, inventory.GetPci(), want.PCIDeviceCount)
	assert.Empty(t, inventory.GetBootId())

	for gpu, row := range want.GPUNICDistance {
		for nic, distance := range row {
			assert.Equal(t, cmp.Or(distance, "unknown"), topology.Between(devices[gpu], devices[nic]).String(), "%s to %s", gpu, nic)
		}
	}
}

func describe(device *nodemusterv1.Device) expectedDevice {
	described := expectedDevice{
		PCIAddress: device.GetPciAddress(), VendorID: device.GetVendorId(), DeviceID: device.GetDeviceId(), PCIClass: device.GetPciClass(),
		Driver: device.GetDriver(), Physfn: device.GetPhysfn(), NUMANode: device.NumaNode, PCIPath: device.GetPciPath(),
		Link: expectedLink{device.GetLink().GetMaxSpeedGts(), device.GetLink().GetMaxWidth()},
	}
	if device.IommuGroup != nil {
		described.IOMMUGroup = fmt.Sprint(device.GetIommuGroup())
	}
	if nic := device.GetNic(); nic != nil {
		described.TotalVFs, described.NumVFs, described.RDMADevices = nic.TotalVfs, nic.NumVfs, nic.GetRdmaDevices()
		for _, iface := range nic.GetInterfaces() {
			described.Interfaces = append(described.Interfaces, iface.GetName())
		}
	}
	return described
}

// normalise leaves one way to say "unknown" and one to say "none".
func normalise(device expectedDevice) expectedDevice {
	if device.NUMANode != nil && *device.NUMANode == -1 {
		device.NUMANode = nil
	}
	if device.Link.MaxWidth == 255 {
		device.Link.MaxWidth = 0
	}
	device.Interfaces, device.RDMADevices = append([]string(nil), device.Interfaces...), append([]string(nil), device.RDMADevices...)
	return device
}

// checkPorts hangs a capture's RDMA devices under a NIC, because in fragments they belong to none.
func checkPorts(t *testing.T, want expected, sysroot string) {
	t.Helper()
	if want.RDMAPorts == nil {
		return
	}
	nic := sysfstest.Device{Address: "0000:01:00.0", VendorID: "15b3", DeviceID: "1021", ClassID: "0207"}
	tree, err := sysfstest.Machine{nic}.Write(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Symlink(filepath.Join(sysroot, "sys/class/infiniband"), tree.Path(nic.Address, "infiniband")))
	inventory, err := scan.Once(tree.Root)
	require.NoError(t, err)

	var wantPorts, gotPorts []string
	for device, ports := range want.RDMAPorts {
		for _, port := range ports {
			rate, err := strconv.ParseFloat(strings.Fields(port.Rate)[0], 64)
			require.NoError(t, err)
			wantPorts = append(wantPorts, fmt.Sprintln(device, port.Port, port.State[len("4: "):], port.State == "4: ACTIVE", rate, port.LinkLayer))
		}
	}
	for _, port := range inventory.GetDevices()[0].GetNic().GetRdmaPorts() {
		gotPorts = append(gotPorts, fmt.Sprintln(port.GetDevice(), port.GetPort(), port.GetState(), port.GetActive(), port.GetRateGbps(), port.GetLinkLayer()))
	}
	assert.ElementsMatch(t, wantPorts, gotPorts)
	checkHealthy(t, tree.Root)
}
