package testenv

import (
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// WriteMachine writes the sysfs tree of a synthetic machine in a temporary folder.
func WriteMachine(t T, machine sysfstest.Machine) *sysfstest.Tree {
	t.Helper()
	tree, err := machine.Write(tempDir(t))
	Check(t, err)
	return tree
}

// Inventory returns what a probe would report about a synthetic machine after the given faults.
func Inventory(t T, machine sysfstest.Machine, faults ...func(*sysfstest.Tree) error) *pb.Inventory {
	t.Helper()
	tree := WriteMachine(t, machine)
	for _, fault := range faults {
		Check(t, fault(tree))
	}
	inventory, err := scan.Once(tree.Root)
	Check(t, err)
	return inventory
}

// SimulateProbes returns in-process probes that report to a planner's address until the test ends.
func SimulateProbes(t T, planner string, credentials rpc.ClientOptions) *simulate.Fleet {
	probes := simulate.NewFleet(credentials, planner)
	t.Cleanup(probes.Close)
	return probes
}
