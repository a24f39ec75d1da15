package scan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestVersions(t *testing.T) {
	const amd, information = "0000:f0:00.0", "proc/driver/nvidia/gpus/0000:19:00.0/information"
	w := watch(t, append(rail(), accelerator(amd, "1002", "1200", "amdgpu")))
	versionsOf := func(address string, changes ...change) []string {
		device := find(w.scanAfter(changes...), address)
		return []string{device.GetDriverVersion(), device.GetFirmwareVersion(), device.GetGpu().GetUuid()}
	}

	assert.Equal(t, []string{"550.54.15", "", ""}, versionsOf(gpu0,
		setFile("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5\nGCC version:  12.3.0"),
		setFile(information, "Model: \t\t H100\nGPU UUID: \t GPU-????????-????\nVideo BIOS: \t ??.??.??.??.??")))
	assert.Equal(t, []string{"570.86.10", "96.00.74.00.01", "GPU-0a1b2c3d"}, versionsOf(gpu0,
		setFile("sys/module/nvidia/version", "570.86.10"),
		setFile(information, "Model: \t\t H100\nGPU UUID: \t GPU-0a1b2c3d\nVideo BIOS: \t 96.00.74.00.01")))
	assert.Equal(t, []string{"570.86.10", "96.00.74.00.01", "GPU-0a1b2c3d"}, versionsOf(gpu0, func(tree *sysfstest.Tree) error { return tree.Sleep(gpu0) }))
	assert.Equal(t, []string{"", "", ""}, versionsOf(gpu0, func(tree *sysfstest.Tree) error { return tree.Unbind(gpu0) }))

	assert.Equal(t, []string{"", "28.41.1000", ""}, versionsOf(nic0, set(nic0, "infiniband/mlx5_0/fw_ver", "28.41.1000")))
	assert.Equal(t, []string{"", "113-M3000100-102", "8d3a"}, versionsOf(amd, set(amd, "vbios_version", "113-M3000100-102"), set(amd, "unique_id", "8d3a")))
}
