package sriov

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestFromCreatingFunctionsToRemovingThem(t *testing.T) {
	f := newFixture(t, 0, "a", "b", "c", "d")
	versions := f.RecordNodes()

	t.Log("A dry run and a plan change nothing.")
	f.apply("numVfs: 4, mtu: 9000", "dryRun: true")
	f.awaitCounts(v1alpha1.NodeCounts{Pending: 4})
	require.Contains(t, f.ask("explain", "a"), port0+": raise the adapter's MTU to 9000, and change the count of virtual functions from 0 to 4")
	require.Empty(t, f.writes())

	t.Log("Going up from zero takes no taint.")
	f.apply("numVfs: 4, mtu: 9000")
	f.awaitPublished(8)
	require.Zero(t, mostAtOnce(versions(), isTainted))
	want := sriov.Want{NumVFs: 4, MTU: 9000}
	require.Equal(t, []ownership.Adapter{{Address: port0, Policy: "vfs", Want: want}, {Address: port1, Policy: "vfs", Want: want}}, recordOf(t, f.Node("a")).NICs.Adapters)

	t.Log("Nor does restoring them after the whole fleet has rebooted, even with the rollout paused.")
	f.apply("numVfs: 4, mtu: 9000", "maxUnavailable: 0")
	f.awaitPublished(8)
	before := f.writes()
	for _, m := range f.nodes {
		m.provisioner.Kill()
		require.NoError(t, m.Reboot())
	}
	f.AwaitNodes("no functions", func(node *corev1.Node) bool { return published(node) == 0 }, f.names...)
	for _, m := range f.nodes {
		require.NoError(t, m.provisioner.Start())
	}
	f.awaitPublished(8)
	require.Equal(t, before["a"]+2, f.writes()["a"])
	require.Zero(t, mostAtOnce(versions(), isTainted))

	t.Log("A restart of the planner writes nothing.")
	before = f.writes()
	require.NoError(t, f.planner.Stop())
	require.NoError(t, f.planner.Restart(t.Context()))
	f.CatchUp(f.planner)
	require.Empty(t, versions())
	require.Equal(t, before, f.writes())

	t.Log("Lowering the count goes behind a taint, and is not held as a removal on the fourth node.")
	f.apply("numVfs: 2, driver: vfio-pci", "maxUnavailable: 3")
	f.awaitPublished(4)
	history := versions()
	require.LessOrEqual(t, mostAtOnce(history, isTainted), 3)
	firstDone := slices.IndexFunc(history, func(node *corev1.Node) bool { return published(node) == 4 && !isTainted(node) })
	require.Equal(t, 1, mostAtOnce(history[:firstDone], isTainted), "one node goes first")
	for _, node := range history {
		require.True(t, isTainted(node) || published(node) == 8 || published(node) == 4, "%s is open with %d functions", node.Name, published(node))
	}
	f.AwaitEvents("default", "a", "Normal Reconfiguring", "Normal ReconfiguringEnded")

	t.Log("Deleting the policy changes no device, and its successor needs no takeOver.")
	before = f.writes()
	f.policies.Delete("vfs")
	f.AwaitNodes("no entry of the policy", func(node *corev1.Node) bool {
		_, found := recordOf(t, node).Rules["NICPolicy/vfs"]
		return !found
	}, f.names...)
	require.Equal(t, before, f.writes())
	f.apply("numVfs: 0", "maxUnavailable: 100%")
	f.awaitPublished(0)
	f.AwaitNodes("no adapter in its record", func(node *corev1.Node) bool { return recordOf(t, node).NICs.IsZero() }, f.names...)
}

func TestABadPolicyStopsAtItsFirstNode(t *testing.T) {
	f := newFixture(t, 0, "a", "b", "c")
	for _, m := range f.nodes {
		m.Limit(port0, 2)
	}
	f.apply("numVfs: 9", "maxUnavailable: 3")
	status := f.awaitCounts(v1alpha1.NodeCounts{Failed: 3})
	require.Equal(t, v1alpha1.Failure{Node: "a", Reason: "TooManyVfs", Message: port0 + ": 9 virtual functions are wanted, and the device allows 8"}, status.Failures[0])
	require.Contains(t, f.ask("nodes"), "3 nodes, 3 failing")
	require.Empty(t, f.writes())

	f.apply("numVfs: 4", "maxUnavailable: 3")
	status = f.awaitCounts(v1alpha1.NodeCounts{Failed: 1, Held: 2})
	first := status.Failures[0].Node
	require.Equal(t, []string{"FewerVfs", port0 + ": 2 of 4 virtual functions appeared within 5s"}, []string{status.Failures[0].Reason, status.Failures[0].Message})
	require.Contains(t, status.Failures[1].Message, "waiting until the change has worked on a first node")

	t.Log("The slot outlasts the planner and the provisioner.")
	require.NoError(t, f.planner.Stop())
	require.NoError(t, f.nodes[first].provisioner.Restart(t.Context()))
	require.NoError(t, f.planner.Restart(t.Context()))
	f.CatchUp(f.planner)
	require.Equal(t, []string{first}, slices.Collect(maps.Keys(f.writes())))

	t.Log("The same node tries the correction, and then the others follow.")
	f.apply("numVfs: 2", "maxUnavailable: 3")
	f.awaitPublished(4)
}

func TestFunctionsThatAreInUseOrAreSomeoneElses(t *testing.T) {
	f := newFixture(t, 2, "a")
	a := f.nodes["a"]
	f.apply("numVfs: 4")
	f.policies.AwaitCondition("vfs", v1alpha1.ConditionDegraded, "True Conflict", port0+" has 2 virtual functions that something else created")
	require.Empty(t, f.writes())

	require.NoError(t, a.Use(firstVF))
	f.apply("numVfs: 4, takeOver: true")
	f.policies.AwaitCondition("vfs", v1alpha1.ConditionDegraded, "True InUse", firstVF+" has an interface in another network namespace")
	// The idle port does not wait for the busy one.
	f.AwaitNodes("a taint and 6 functions", func(node *corev1.Node) bool { return isTainted(node) && published(node) == 6 }, "a")

	t.Log("A second policy on the same devices is a conflict.")
	f.ApplyPolicy(v1alpha1.KindNICPolicy, "other", policySpec("numVfs: 1, takeOver: true"))
	testenv.AwaitPolicy(f.policies, "other", func(t *assert.CollectT, policy *v1alpha1.NICPolicy) {
		require.Equal(t, []v1alpha1.Failure{{Node: "a", Reason: "Conflict", Message: port0 + " belongs to NICPolicy/vfs"}}, policy.Status.Failures)
	})

	require.NoError(t, a.Release(firstVF))
	f.awaitPublished(8)
}

func TestAPlanSaysThatANodeHasNoProvisioner(t *testing.T) {
	f := newFixture(t, 0)
	f.CreateNodes(corev1.Node{}, "a-silent", "b", "c")
	for _, name := range []string{"b", "c"} {
		f.StartProbe(name, "--planner="+f.planner.Address, "--sysroot="+testenv.WriteMachine(t, sriovtest.TwoPorts(0)).Root)
	}
	file := f.WriteFile("policy-*.yaml", "---\n"+testenv.Manifest(v1alpha1.KindNICPolicy, "vfs", policySpec("numVfs: 4")))
	testenv.Eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, f.ask("plan", "--filename="+file), "a-silent, b, c.\n  b: NICPolicy/vfs: no provisioner is connected")
	})
}
