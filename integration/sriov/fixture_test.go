package sriov

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	port0, port1 = "0000:3b:00.0", "0000:3b:00.1"
	// firstVF is port0's.
	firstVF = "0000:3b:01.0"

	taint    = ownership.ReconfiguringTaint
	resource = "example.com/vfs"
)

var shared *testenv.Cluster

func TestMain(m *testing.M) {
	testenv.Main(m, func(t testenv.T) { shared = testenv.Start(t) })
}

// fixture is an executor, a planner and some nodes, with a pool that publishes every virtual function.
type fixture struct {
	*testenv.Cluster

	t        testing.TB
	planner  *testenv.Service
	policies testenv.Resource
	names    []string
	nodes    map[string]*machine
}

type machine struct {
	*sriovtest.Kernel

	provisioner *testenv.Service
}

// newFixture starts nodes whose two ports each have some virtual functions already.
func newFixture(t testing.TB, vfs int, names ...string) *fixture {
	f := &fixture{Cluster: shared.For(t), t: t, names: names, nodes: map[string]*machine{}}
	f.policies = f.Policies(v1alpha1.KindNICPolicy)
	leases := f.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases"), "default")
	for _, resource := range []testenv.Resource{f.policies, f.Policies(v1alpha1.KindDevicePool), f.Policies(v1alpha1.KindLabelRule), f.Core("nodes", ""), leases} {
		resource.DeleteAllOnCleanup()
	}
	f.planner, _ = f.StartServices("--warm-up=0")
	f.CreateNodes(corev1.Node{}, names...)
	for _, name := range names {
		f.nodes[name] = f.startMachine(name, vfs)
	}
	f.ApplyPolicy(v1alpha1.KindDevicePool, "vfs", `select: 'device.physfn != ""', resourceName: `+resource)
	return f
}

func (f *fixture) startMachine(name string, vfs int) *machine {
	kernel, err := sriovtest.New(f.t.TempDir(), sriovtest.TwoPorts(vfs))
	require.NoError(f.t, err)
	var watching sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	f.t.Cleanup(func() { stop(); watching.Wait() })
	watching.Go(func() { assert.NoError(f.t, kernel.Watch(ctx)) })
	f.t.Cleanup(func() { assert.Empty(f.t, kernel.Harm(), "a write disturbed a function in use on %s", name) })
	flags := []string{"--planner=" + f.planner.Address, "--sysroot=" + kernel.Root}
	f.StartProbe(name, append(flags, "--scan-interval=200ms")...)
	return &machine{kernel, f.StartProvisioner(name, flags...)}
}

// apply creates or edits the policy "vfs", which selects both ports. The arguments are more of `sriov`, and more of the spec.
func (f *fixture) apply(sriov string, spec ...string) {
	f.t.Helper()
	f.ApplyPolicy(v1alpha1.KindNICPolicy, "vfs", policySpec(sriov, spec...))
}

func policySpec(sriov string, spec ...string) string {
	return strings.Join(append(spec, `sriov: {select: 'device.vendorId == "15b3"', `+sriov+`}`), ", ")
}

// awaitCounts waits until the status of "vfs" has the given counts. It fills in Selected.
func (f *fixture) awaitCounts(want v1alpha1.NodeCounts) v1alpha1.NodeRuleStatus {
	f.t.Helper()
	want.Selected = int32(len(f.names))
	return testenv.AwaitPolicy(f.policies, "vfs", func(t *assert.CollectT, policy *v1alpha1.NICPolicy) {
		require.Equal(t, want, policy.Status.Nodes, "%+v", policy.Status.Failures)
	}).Status
}

// awaitPublished waits until the policy has converged, and each node publishes some number of functions and is untainted.
func (f *fixture) awaitPublished(count int) {
	f.t.Helper()
	f.AwaitNodes(fmt.Sprint(count, " functions and no taint"), func(node *corev1.Node) bool {
		return published(node) == count && !testenv.HasTaint(node, taint)
	}, f.names...)
	f.awaitCounts(v1alpha1.NodeCounts{Converged: int32(len(f.names))})
}

func published(node *corev1.Node) int {
	quantity := node.Status.Capacity[resource]
	return int(quantity.Value())
}

// writes counts the writes that each node's kernel has received.
func (f *fixture) writes() map[string]int {
	counts := map[string]int{}
	for name, m := range f.nodes {
		if count := len(m.Writes()); count > 0 {
			counts[name] = count
		}
	}
	return counts
}

func (f *fixture) ask(args ...string) string {
	f.t.Helper()
	return f.Muster(append([]string{"--insecure", "--planner", f.planner.Address}, args...)...)
}

// mostAtOnce returns the most nodes for which a predicate held at one time, given every version of the Nodes in order.
func mostAtOnce(versions []*corev1.Node, holds func(*corev1.Node) bool) (most int) {
	var now []string
	for _, node := range versions {
		if now = slices.DeleteFunc(now, func(name string) bool { return name == node.Name }); holds(node) {
			now = append(now, node.Name)
		}
		most = max(most, len(now))
	}
	return most
}

func isTainted(node *corev1.Node) bool { return testenv.HasTaint(node, taint) }

func recordOf(t require.TestingT, node *corev1.Node) ownership.Record {
	record, err := ownership.ParseRecord(node.Annotations[ownership.RecordAnnotation])
	require.NoError(t, err)
	return record
}
