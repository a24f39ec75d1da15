package aws

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func (f *fixture) awaitRecorded(name string, instance ec2fake.Instance) {
	f.t.Helper()
	f.AwaitNodes("its ENIs in the record", func(node *corev1.Node) bool {
		record := node.Annotations[ownership.RecordAnnotation]
		return !slices.ContainsFunc(f.ours(instance), func(n ec2fake.Interface) bool { return !strings.Contains(record, n.ID) })
	}, name)
}

func renamingAndRestoring(f *fixture) {
	instance, policies, nodes := f.launch("kept", "kept"), f.Policies(nicPolicy), f.Core("nodes", "")
	f.ApplyPolicy(nicPolicy, "old", spec("kept", "count: 2"))
	f.awaitENIs(instance, 2)
	f.awaitRecorded("kept", instance)
	writes := f.ec2Writes()

	renamed := f.WriteFile("policy-*.yaml", testenv.Manifest(nicPolicy, "new", spec("kept", "count: 2")))
	require.Contains(f.t, f.muster("plan", "-f", renamed), "belong to NICPolicy/old")
	f.Kubectl("apply", "--filename="+renamed)
	f.awaitDegraded("new", "True Conflict", "NICPolicy/old")

	// Without the Node's record, only EC2 knows of the first set.
	policy, node := policies.Get("old"), nodes.Get("kept")
	policies.Delete("old")
	nodes.Delete("kept")
	bare := node.DeepCopy()
	bare.SetAnnotations(nil)
	nodes.Restore(bare)
	f.awaitDegraded("new", "True Conflict", `from the policy "old"`)
	policies.Restore(policy)
	f.awaitCounts("old", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.awaitRecorded("kept", instance)

	policies.Delete("new")
	nodes.Delete("kept")
	nodes.Restore(node)
	f.CatchUp(f.planner)
	f.awaitCounts("old", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	require.Equal(f.t, writes, f.ec2Writes())
}

func cloudChurn(f *fixture) {
	report := func(instance ec2fake.Instance, bus int) {
		require.NoError(f.t, f.probes.Set("reused", f.ec2.Inventory(instance.ID, bus)))
	}
	f.ApplyExamples("nics-storage-client")
	first := f.launch("reused", example)
	f.awaitENIs(first, 4)
	report(first, 1)
	f.awaitPublished("reused", first)

	f.t.Log("a stop and a start renumber the devices")
	history := f.RecordNode("reused")
	report(first, 2)
	f.AwaitNodes("the new addresses", func(node *corev1.Node) bool {
		return strings.Contains(node.Annotations[ownership.RecordAnnotation], "0000:02:07.0")
	}, "reused")
	for _, version := range history() {
		require.True(f.t, isPublished(version))
	}

	f.t.Log("someone detaches an ENI")
	f.ec2.Detach(f.ours(first)[0].ID)
	report(first, 2)
	f.awaitENIs(first, 4)
	report(first, 2)
	f.awaitPublished("reused", first)

	f.t.Log("a new instance takes the Node's name")
	f.ec2.SetState(first.ID, "terminated")
	f.Core("nodes", "").Delete("reused")
	second := f.launch("reused", example)
	f.AwaitTaint(gateTaint, true, "reused")
	f.awaitENIs(second, 4)
	report(second, 2)
	f.awaitPublished("reused", second)
	require.Empty(f.t, f.ours(first))

	f.t.Log("an instance is terminated between two calls")
	doomed := f.launch("doomed", "doomed")
	terminate := sync.OnceFunc(func() { f.ec2.SetState(doomed.ID, "terminated") })
	f.ec2.Inject(func(call ec2fake.Call) ec2fake.Fault {
		if call.Action == ec2fake.ModifyNetworkInterfaceAttribute {
			terminate()
		}
		return ec2fake.NoFault
	})
	defer f.ec2.Inject(nil)
	f.ApplyPolicy(nicPolicy, "doomed", spec("doomed", "count: 4"))
	f.awaitDegraded("doomed", "True InstanceGone")
	f.awaitENIs(doomed, 0)
}

func outages(f *fixture) {
	f.ec2.Inject(func(ec2fake.Call) ec2fake.Fault { return ec2fake.FailInternally })
	instance := f.launch("outage", "outage")
	f.ApplyPolicy(nicPolicy, "outage", spec("outage", "count: 1"))
	f.awaitDegraded("outage", "True Unavailable", "InternalError")

	// EC2 comes back, and the executor dies while its first attachment is unanswered.
	attaching := make(chan struct{})
	signal := sync.OnceFunc(func() { close(attaching) })
	f.ec2.Inject(func(call ec2fake.Call) ec2fake.Fault {
		if call.Action != ec2fake.AttachNetworkInterface {
			return ec2fake.NoFault
		}
		signal()
		return ec2fake.HangReply
	})
	f.ApplyPolicy(nicPolicy, "outage", spec("outage", "count: 2"))
	select {
	case <-attaching:
	case <-time.After(testenv.Timeout):
		require.Fail(f.t, "nothing was attached")
	}
	f.executor.Kill()
	f.ec2.Inject(nil)
	require.NoError(f.t, f.executor.Restart(f.t.Context()))
	f.awaitCounts("outage", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.awaitENIs(instance, 2)
}
