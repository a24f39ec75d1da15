//go:build captures

package hardware

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
)

// TestNFDsLabelsOfTheCaptures expects no label of the OS or the kernel, because a capture has only sys/.
func TestNFDsLabelsOfTheCaptures(t *testing.T) {
	for name, want := range map[string]string{
		"aws-arm64-ena":      `cpu-hardware_multithreading=false pci-1d0f.present storage-nonrotationaldisk`,
		"derived-aws-p4d":    `pci-0300_1d0f.present pci-0302_10de.present pci-10de.present pci-1d0f.present`,
		"derived-aws-p5":     `pci-0300_1d0f.present pci-0302_10de.present pci-10de.present pci-1d0f.present`,
		"derived-azure-a100": `pci-0302_10de.present pci-10de.present pci-15b3.present rdma.capable`,
		"derived-dell-8xh100": `network-sriov.capable pci-0300_102b.present pci-0302_10de.present pci-0302_10de.sriov.capable
			pci-102b.present pci-10de.present pci-10de.sriov.capable pci-14e4.present pci-15b3.present
			pci-15b3.sriov.capable rdma.capable`,
		"derived-dgx2":  `pci-0302_10de.present pci-10de.present`,
		"h100-ib-class": ``,
		"kvm-domain32":  `cpu-hardware_multithreading=false pci-0300_1013.present pci-1013.present pci-1af4.present`,
		"laptop-iommu":  `cpu-hardware_multithreading pci-0300_8086.present pci-8086.present storage-nonrotationaldisk`,
		"nec-8ve-ib": `cpu-hardware_multithreading cpu-pstate.status=active cpu-pstate.turbo memory-numa network-sriov.capable
			pci-0b40_1bcf.present pci-15b3.present pci-8086.present pci-8086.sriov.capable rdma.capable`,
		"power9-v100-stub": `cpu-hardware_multithreading memory-numa`,
		"procfs-e810":      `cpu-hardware_multithreading memory-numa network-sriov.capable pci-8086.present pci-8086.sriov.capable`,
		"ryzen-radeon": `cpu-hardware_multithreading pci-0300_1002.present pci-1002.present pci-10ec.present pci-8086.present
			storage-nonrotationaldisk`,
		"sriov-i350": `cpu-hardware_multithreading memory-numa network-sriov.capable network-sriov.configured
			pci-0300_102b.present pci-102b.present pci-14e4.present pci-8086.present pci-8086.sriov.capable`,
		"vm-fake-accel": `cpu-hardware_multithreading=false pci-0300_1af4.present pci-1200_1b36.present pci-1af4.present
			storage-nonrotationaldisk`,
		"vm-p100": `cpu-hardware_multithreading=false pci-0300_1af4.present pci-0302_10de.present pci-10de.present
			pci-1af4.present`,
	} {
		t.Run(name, func(t *testing.T) {
			inventory, err := scan.Once(unpack(t, name))
			require.NoError(t, err)
			assert.Empty(t, inventory.GetHost().GetUnknown())
			assert.ElementsMatch(t, strings.Fields(want), applyExample(t, "nfd-", inventory).keys)
		})
	}
}
