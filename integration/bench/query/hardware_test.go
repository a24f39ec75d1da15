package query

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// models is the period of the mixed fleet: node i+models has the hardware of node i.
const models = 20

// kernels is how many builds of the kernel the fleet runs, side by side in every block.
const kernels = 5

// newModels returns the mixed fleet's machines with what real ones report besides: host facts of a real size, and on a
// GPU server, UUIDs and a vendor's feature file.
func newModels(b *testing.B) (machines [models]*pb.Inventory) {
	hardware := mixed.Hardware(b, (*sysfstest.Tree).AddHost)
	for i := range machines {
		machine := proto.CloneOf(hardware(i))
		kernel, cpu := machine.GetHost().GetKernel(), machine.GetHost().GetCpu()
		kernel.Config["BUILD_SALT"] = fmt.Sprint("build-", i%kernels)
		for _, option := range names("SOME_DRIVER_OPTION_", 10_000) {
			kernel.Config[option] = "m"
		}
		kernel.Modules = slices.Concat(names("a_module_", 150), kernel.GetModules())
		kernel.BuiltinModules = slices.Concat(names("a_builtin_", 250), kernel.GetBuiltinModules())
		cpu.Flags = slices.Concat(names("a_flag_", 150), cpu.GetFlags())
		for _, device := range machine.GetDevices() {
			if gpu := device.GetGpu(); gpu != nil {
				gpu.Uuid = "GPU-00000000-0000-0000-0000-000000000000"
				machine.FeatureFiles = []*pb.FeatureSource{{Name: "gfd", Labels: gpuFeatures()}}
			}
		}
		machines[i] = machine
	}
	return machines
}

// inventoryOf returns the report of node i, in which each NIC has an IP address of its own.
func inventoryOf(machines *[models]*pb.Inventory, i int) *pb.Inventory {
	inventory := simulate.ForNode(machines[i%models], mixed.Name(i))
	for number, device := range inventory.GetDevices() {
		for _, link := range device.GetNic().GetInterfaces() {
			link.Addresses = []string{fmt.Sprintf("10.%d.%d.%d/16", number, i/256, i%256)}
		}
	}
	return inventory
}

// gpuFeatures has as many labels as GPU Feature Discovery offers.
func gpuFeatures() map[string]string {
	labels := map[string]string{"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
	for _, key := range names("nvidia.com/gpu.feature-", 24) {
		labels[key] = "true"
	}
	return labels
}

func names(prefix string, count int) (sorted []string) {
	for i := range count {
		sorted = append(sorted, fmt.Sprintf("%s%05d", prefix, i))
	}
	return sorted
}
