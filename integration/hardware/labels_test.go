package hardware

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/internal/examples"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// outcome is what an example's rules do to a new node.
type outcome struct {
	// keys are like memory-numa, or kernel-version.major=6. They leave out NFD's domain and the value true.
	keys []string
	// frozen are the names of the rules that lack a fact.
	frozen []string
}

// applyExample decides a node with the examples' rules whose names have a prefix.
func applyExample(t *testing.T, prefix string, inventory *pb.Inventory) (o outcome) {
	t.Helper()
	request := &pb.PlanRequest{}
	for _, policy := range examples.Policies(t, "../../deploy/examples") {
		if strings.HasPrefix(policy.GetFields()["metadata"].GetStructValue().GetFields()["name"].GetStringValue(), prefix) {
			request.Policies = append(request.Policies, policy)
		}
	}
	rules, err := preview.Compile(t.Context(), request, ownership.DefaultAllowedDomains())
	require.NoError(t, err)
	m, err := machine.New(inventory)
	require.NoError(t, err)
	now := time.Now()
	facts := node.Facts{
		Node: node.NewNode(&pb.Node{Name: "a", Uid: "a"}, nil), Machine: m, ReportedAt: now,
		FeatureNamespaces: node.FeatureNamespaces{node.AllNamespaces: ""},
	}
	decision := node.Decide(facts, rules.Over(node.NewRules(nil, node.Options{}), now), now)
	for _, verdict := range decision.Verdicts {
		require.NotEqual(t, node.Failed, verdict.State, "%s: %s", verdict.Rule.ID, verdict.Message)
		if verdict.State == node.Unknown {
			o.frozen = append(o.frozen, strings.TrimPrefix(verdict.Rule.ID, "LabelRule/"))
		}
	}
	for _, change := range decision.Changes {
		if change.GetField() != pb.Field_FIELD_ANNOTATION {
			o.keys = append(o.keys, strings.TrimSuffix(strings.TrimPrefix(change.GetKey(), "feature.node.kubernetes.io/")+"="+change.GetTo(), "=true"))
		}
	}
	return o
}

func writeHost(t *testing.T, devices sysfstest.Machine) *sysfstest.Tree {
	tree, err := devices.Write(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, tree.AddHost())
	return tree
}

func scanTree(t *testing.T, tree *sysfstest.Tree) *pb.Inventory {
	inventory, err := scan.Once(tree.Root)
	require.NoError(t, err)
	return inventory
}

// hostLabels are NFD's for the host that sysfstest writes.
const hostLabels = `
	system-os_release.ID=ubuntu system-os_release.VERSION_ID=24.04 system-os_release.VERSION_ID.major=24 system-os_release.VERSION_ID.minor=04
	kernel-version.full=6.8.0-52-generic kernel-version.major=6 kernel-version.minor=8 kernel-version.revision=0
	kernel-config.NO_HZ kernel-config.NO_HZ_FULL rdma.available
	cpu-model.vendor_id=AMD cpu-model.family=25 cpu-model.id=17 cpu-hardware_multithreading
	memory-numa storage-nonrotationaldisk usb-ef_0b1f_03ee.present `

func TestNFDsLabelsOfEachMachine(t *testing.T) {
	const mellanox = " pci-15b3.present pci-15b3.sriov.capable network-sriov.capable rdma.capable"
	for name, test := range map[string]struct {
		devices sysfstest.Machine
		want    string
	}{
		"a GPU server":   {sysfstest.GPUServer(), "pci-0302_10de.present pci-10de.present pci-0300_1a03.present pci-1a03.present pci-8086.present" + mellanox},
		"an SR-IOV host": {sysfstest.SRIOVHost(), "network-sriov.configured" + mellanox},
		"a plain VM":     {sysfstest.PlainVM(), "pci-0300_1013.present pci-1013.present pci-1af4.present"},
		"accelerators": {sysfstest.Machine{
			{Address: "0000:10:00.0", VendorID: "1002", DeviceID: "74a1", ClassID: "1200", TotalVFs: 8},
			{Address: "0000:11:00.0", VendorID: "8086", DeviceID: "4940", ClassID: "0b40"},
			{Address: "0000:12:00.0", VendorID: "8086", DeviceID: "0bd5", ClassID: "0380"},
		}, "pci-1200_1002.present pci-1200_1002.sriov.capable pci-0b40_8086.present pci-0380_8086.present"},
	} {
		t.Run(name, func(t *testing.T) {
			got := applyExample(t, "nfd-", scanTree(t, writeHost(t, test.devices)))
			assert.ElementsMatch(t, strings.Fields(hostLabels+test.want), got.keys)
			assert.Empty(t, got.frozen)
		})
	}
}

func TestNFDsLabelsThatFewMachinesHave(t *testing.T) {
	tree := writeHost(t, sysfstest.PlainVM()[:1])
	for name, content := range map[string]string{
		"proc/swaps": "Filename\n/swap", "sys/fs/selinux/enforce": "1", "sys/bus/nd/devices/dax0.0/devtype": "nd_dax",
		"sys/devices/system/cpu/intel_pstate/status": "passive", "sys/devices/system/cpu/intel_pstate/no_turbo": "1",
		"sys/devices/system/cpu/cpuidle/current_driver": "intel_idle", "sys/module/intel_idle/parameters/max_cstate": "0",
		"sys/module/kvm_amd/parameters/sev": "Y", "sys/fs/cgroup/misc.capacity": "sev 907",
	} {
		require.NoError(t, tree.SetFile(name, content))
	}
	require.NoError(t, tree.SetFeatureFile("gfd", "nvidia.com/gpu.count=8\nexample.com/other=1\nbare"))
	inventory := scanTree(t, tree)
	// A copy of a machine has no features.
	host := inventory.GetHost()
	host.Absent, host.Cpu.Features, host.Cpu.Avx10Version, host.Cpu.Hypervisor = nil, []string{"AVX10", "AVX2", "SSE", "X86_64_V3"}, 1, "none"

	assert.ElementsMatch(t, strings.Fields(hostLabels+`memory-swap memory-nv.present memory-nv.dax kernel-selinux.enabled
		cpu-pstate.status=passive cpu-pstate.turbo=false cpu-cstate.enabled=false cpu-security.sev.enabled
		cpu-cpuid.AVX2 cpu-cpuid.X86_64_V3 cpu-cpuid.AVX10_VERSION=1 cpu-model.hypervisor=none nvidia.com/gpu.count=8`),
		applyExample(t, "nfd-", inventory).keys)
}

func TestThePCILabelsWaitForAnUnknownOSButNotForAnAbsentOne(t *testing.T) {
	tree := writeHost(t, sysfstest.GPUServer())
	require.NoError(t, tree.SetFile("etc/os-release", ""))
	got := applyExample(t, "nfd-", scanTree(t, tree))
	assert.ElementsMatch(t, []string{"nfd-os", "nfd-pci", "nfd-pci-vendors"}, got.frozen)
	assert.NotContains(t, got.keys, "pci-10de.present")
	assert.Contains(t, got.keys, "kernel-version.major=6")

	require.NoError(t, tree.SetFile("etc/os-release", "ID=ubuntu\nVERSION_ID=24.04+corp1"))
	assert.Subset(t, applyExample(t, "nfd-", scanTree(t, tree)).keys, []string{"system-os_release.ID=ubuntu", "pci-10de.present"})

	require.NoError(t, errors.Join(os.RemoveAll(filepath.Join(tree.Root, "etc")), os.RemoveAll(filepath.Join(tree.Root, "boot"))))
	got = applyExample(t, "nfd-", scanTree(t, tree))
	assert.Equal(t, []string{"nfd-os"}, got.frozen)
	assert.Contains(t, got.keys, "pci-10de.present")
}
