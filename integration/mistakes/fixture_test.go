// Package mistakes makes the mistakes that could reach a whole fleet, with the real binaries, the shipped examples and
// the default limits, and checks how far each one gets. It also checks that ordinary work is never held.
package mistakes

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// The size of the fleet, and what the default limits come to on it.
const (
	fleetSize     = 40
	maxRemovals   = 4
	maxNoExecute  = 4
	maxNoSchedule = 20
)

// The keys that the examples set.
const (
	gpuPresent = "example.com/gpu.present"
	gpuProduct = "example.com/gpu.product"
	infiniband = "example.com/infiniband"
	gateTaint  = "readiness.k8s.io/all-devices"
)

// rule is the policy in one of the shipped examples.
type rule struct {
	kind          v1alpha1.Kind
	name, example string
}

func (r rule) String() string { return string(r.kind) + "/" + r.name }

var (
	labels = rule{v1alpha1.KindLabelRule, "gpus", "gpu-labels"}
	pool   = rule{v1alpha1.KindDevicePool, "infiniband", "pool-infiniband"}
	gate   = rule{v1alpha1.KindReadinessRule, "all-devices", "gate-missing-devices"}
)

// edit replaces some text in an example.
type edit struct{ from, to string }

var (
	vendorTypo   = edit{`"10de"`, `"10DE"`}
	valueTypo    = edit{`value: "true"`, `value: "ture"`}
	selectorTypo = edit{`"true"`, `"True"`}
	checkTypo    = edit{"size(missing) == 0", "size(missing) == 1"}
	noExecute    = edit{"effect: NoSchedule", "effect: NoExecute"}
	addLabel     = edit{"  labels:\n", "  labels:\n    - {key: example.com/added, value: v}\n"}
)

func addToSpec(field string) edit { return edit{"\nspec:\n", "\nspec:\n  " + field + "\n"} }

var (
	// idle has the control planes that no test is using. Tests spend most of their time waiting, so two run at once.
	idle = make(chan *testenv.Cluster, 2)

	// healthy is a GPU server, oneGPUDown is the same with a GPU off the bus, and noDevices is what a blind probe reports.
	healthy, oneGPUDown *pb.Inventory
	noDevices           = &pb.Inventory{Complete: true}
)

// withProduct returns a healthy server whose GPUs have another product name, as after an update of pci.ids.
func withProduct(name string) *pb.Inventory {
	inventory := proto.CloneOf(healthy)
	for _, device := range inventory.GetDevices() {
		if device.GetGpu() != nil {
			device.ProductName = name
		}
	}
	return inventory
}

func TestMain(m *testing.M) {
	testenv.Main(m, func(t testenv.T) {
		for range cap(idle) {
			idle <- testenv.Start(t)
		}
		healthy = testenv.Inventory(t, sysfstest.GPUServer())
		oneGPUDown = testenv.Inventory(t, sysfstest.GPUServer(), func(tree *sysfstest.Tree) error { return tree.FallOffBus(sysfstest.GPUAddress(3)) })
	})
}

// fixture is a fleet of healthy GPU servers with simulated probes, a planner and an executor.
type fixture struct {
	*testenv.Cluster

	t                 *testing.T
	names             []string
	planner, executor *testenv.Service
	// probes has the probes' connections to each planner.
	probes []*simulate.Fleet
}

// newFixture makes the test parallel, and returns a fleet on which the given rules have converged.
func newFixture(t *testing.T, rules ...rule) *fixture {
	t.Parallel()
	cluster := <-idle
	t.Cleanup(func() { idle <- cluster })
	f := &fixture{Cluster: cluster.For(t), t: t, names: numbered("node", fleetSize)}
	for _, resource := range []testenv.Resource{
		f.Policies(labels.kind), f.Policies(pool.kind), f.Policies(gate.kind),
		f.Core("nodes", ""), f.Core("events", "default"), f.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases"), "default"),
	} {
		resource.DeleteAllOnCleanup()
	}
	f.CreateNodes(corev1.Node{}, f.names...)
	f.executor = f.StartExecutor()
	f.planner = f.startPlanner()
	for _, r := range rules {
		f.apply(r)
	}
	f.awaitConverged(rules...)
	return f
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%03d", prefix, i))
	}
	return names
}

// startPlanner starts a replica, and has every node report to it as healthy.
func (f *fixture) startPlanner() *testenv.Service {
	planner := f.StartPlanner("--executor=" + f.executor.Address)
	f.probes = append(f.probes, testenv.SimulateProbes(f.t, planner.Address, testenv.Insecure))
	f.report(healthy, f.names...)
	require.NoError(f.t, planner.WaitReady(f.t.Context()))
	return planner
}

// restartPlanner stops the planner, does what is to happen meanwhile, and waits until it leads again and has heard from
// every probe.
func (f *fixture) restartPlanner(meanwhile ...func()) {
	f.t.Helper()
	require.NoError(f.t, f.planner.Stop())
	for _, do := range meanwhile {
		do()
	}
	require.NoError(f.t, f.planner.Start())
	f.AwaitMetric(f.planner, "nodemuster_leader 1")
	f.awaitMetric(`nodemuster_nodes{hardware="known"} %d`, len(f.nodes()))
}

func (f *fixture) report(inventory *pb.Inventory, names ...string) {
	for _, probes := range f.probes {
		for _, name := range names {
			require.NoError(f.t, probes.Set(name, inventory))
		}
	}
}

func (f *fixture) stopProbes(names ...string) {
	for _, probes := range f.probes {
		for _, name := range names {
			probes.Remove(name)
		}
	}
}

// apply applies a rule's example with some edits. Each replaces the first occurrence of its text.
func (f *fixture) apply(r rule, edits ...edit) {
	f.t.Helper()
	content, err := os.ReadFile(testenv.Example(r.example))
	require.NoError(f.t, err)
	text := string(content)
	for _, e := range edits {
		require.Contains(f.t, text, e.from)
		text = strings.Replace(text, e.from, e.to, 1)
	}
	f.Apply(text)
}

// blindProbes rolls out a probe that sees no devices. The first nodes get it before the rest, as in a rolling update.
func (f *fixture) blindProbes(names ...string) {
	f.t.Helper()
	first, rest := names[:maxRemovals], names[maxRemovals:]
	f.report(noDevices, first...)
	f.AwaitLabel(gpuPresent, "", first...)
	f.report(noDevices, rest...)
}

// closeNodes breaks a GPU on each of the nodes, and waits until the gate has closed them all.
func (f *fixture) closeNodes(names ...string) {
	f.t.Helper()
	f.report(oneGPUDown, names...)
	f.AwaitTaint(gateTaint, true, names...)
}

func (f *fixture) approve(r rule) {
	f.t.Helper()
	f.Muster("approve", r.String())
}

// subtest returns the same fleet for use by a subtest.
func (f *fixture) subtest(t *testing.T) *fixture {
	shared := *f
	shared.Cluster, shared.t = f.For(t), t
	return &shared
}
