package hardware

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestAMDsAndIntelsLabels(t *testing.T) {
	const intel = "intel.feature.node.kubernetes.io/"
	// ids are a function's class, vendor and device, and perhaps its subsystem's.
	for _, test := range []struct{ ids, loaded, builtin, want string }{
		{ids: "1200 1002 74a1", want: "amd-gpu amd-gpu-mi300x"},
		{ids: "0380 1002 740f", want: "amd-gpu amd-gpu-mi210"},
		{ids: "0300 1002 744c", want: "amd-gpu"},
		{ids: "1200 1002 74b5", want: "amd-vgpu"},
		{ids: "0300 1002 164e"},
		{ids: "0200 1dd8 1002 1dd8 5201", loaded: "ionic", want: "amd-nic"},
		{ids: "0200 1dd8 1003 1dd8 5201", loaded: "ionic", want: "amd-vnic"},
		{ids: "0200 1dd8 1002 1dd8 5201"},
		{ids: "0200 1dd8 1002 1dd8 4000", loaded: "ionic"},
		{ids: "0380 8086 0bd5", loaded: "i915", want: intel + "gpu"},
		{ids: "0300 8086 e20b", builtin: "xe", want: intel + "gpu"},
		{ids: "0300 8086 e20b"},
		{ids: "1200 8086 7d1d", builtin: "intel_vpu", want: intel + "npu"},
		{ids: "0b40 8086 4940", loaded: "intel_qat vfio_pci", want: intel + "qat"},
		{ids: "0b40 8086 4940", loaded: "intel_qat", builtin: "vfio-pci", want: intel + "qat"},
		{ids: "0b40 8086 4940", loaded: "intel_qat"},
		{ids: "0880 8086 0b25", loaded: "idxd", want: intel + "dsa"},
		{ids: "0880 8086 0cfe", loaded: "idxd", want: intel + "iaa"},
		{ids: "0b40 8086 2710", loaded: "dlb2", want: intel + "dlb"},
		{ids: "1200 8086 09c4", loaded: "dfl_pci", want: intel + "fpga-arria10"},
	} {
		t.Run(test.ids+" "+test.loaded, func(t *testing.T) {
			ids := append(strings.Fields(test.ids), "", "")
			tree := writeHost(t, sysfstest.Machine{{
				Address: "0000:10:00.0", ClassID: ids[0], VendorID: ids[1], DeviceID: ids[2], SubsystemVendorID: ids[3], SubsystemDeviceID: ids[4],
			}})
			require.NoError(t, tree.SetFile("proc/modules", strings.ReplaceAll(test.loaded, " ", "\n")))
			require.NoError(t, tree.SetFile("lib/modules/"+sysfstest.KernelRelease+"/modules.builtin", "kernel/"+cmp.Or(test.builtin, "ext4")+".ko"))
			amd, intel := applyExample(t, "amd-", scanTree(t, tree)), applyExample(t, "intel-", scanTree(t, tree))
			assert.ElementsMatch(t, strings.Fields(test.want), append(amd.keys, intel.keys...))
			assert.Empty(t, append(amd.frozen, intel.frozen...))
		})
	}
}

func TestIntelsSGXLabelComesWithItsMemory(t *testing.T) {
	tree := writeHost(t, sysfstest.PlainVM())
	require.NoError(t, tree.SetFile("boot/config-"+sysfstest.KernelRelease, "CONFIG_X86_SGX=y"))
	inventory := scanTree(t, tree)
	host := inventory.GetHost()
	host.Absent, host.Cpu.Features, host.Cpu.Security = nil, []string{"SGX", "SGXLC"}, map[string]string{"sgx.enabled": "true", "sgx.epc": "4261412865"}
	assert.ElementsMatch(t, []string{"intel.feature.node.kubernetes.io/sgx", "sgx.intel.com/epc=4261412865"}, applyExample(t, "intel-", inventory).keys)
}
