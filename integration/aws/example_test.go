package aws

import (
	"fmt"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func enaAddress(device int) string { return fmt.Sprintf("0000:00:%02x.0", 5+device) }

func ena(n ec2fake.Interface) sysfstest.Device {
	device := n.Attachment.DeviceIndex
	return sysfstest.Device{
		Address: enaAddress(device), VendorID: "1d0f", DeviceID: "ec20", ClassID: "0200", Driver: "ena",
		Interfaces: []sysfstest.Interface{{Name: fmt.Sprint("eth", device), MAC: n.MAC}},
	}
}

// This node has the real probe. Its sysfs tree has no addresses, as when the OS has configured no link.
func theStorageClientExample(f *fixture) {
	t, instance := f.t, f.launch("a", example)
	cni, err := f.ec2.Create(ec2fake.Interface{SubnetID: f.subnet, Description: "aws-K8S-" + instance.ID})
	require.NoError(t, err)
	require.NoError(t, f.ec2.Attach(cni.ID, instance.ID, 0, 1))
	theirs := f.ec2.AttachedTo(instance.ID)
	tree := testenv.WriteMachine(t, sysfstest.Machine{ena(theirs[0]), ena(theirs[1])})
	probe := f.StartProbe("a", "--planner="+f.planner.Address, "--sysroot="+tree.Root)
	rescan := func() { require.NoError(t, probe.Restart(t.Context())) }

	f.ApplyExamples("nics-storage-client")
	f.AwaitTaint(gateTaint, true, "a")
	history := f.RecordNode("a")
	f.awaitENIs(instance, 4)
	ours := f.ours(instance)
	for _, n := range ours[:3] {
		require.NoError(t, tree.Add(ena(n)))
	}
	rescan()
	f.AwaitNodes("three NICs", func(node *corev1.Node) bool { return node.Status.Capacity.Name(dataNICs, "").Value() == 3 }, "a")
	require.NoError(t, tree.Add(ena(ours[3])))
	rescan()
	f.awaitPublished("a", instance)
	for _, version := range history() {
		require.True(t, testenv.HasTaint(version, gateTaint) || isPublished(version), "the gate opened early")
	}
	require.Subset(t, f.ec2.Interfaces(), theirs)
	f.awaitCounts(example, v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	require.Contains(t, f.muster("explain", "a"), "4 of 4 ENIs are attached")

	snapshot := f.WriteFile("fleet-*.json", f.muster("nodes", "-o", "json"))
	require.Contains(t, f.Muster("plan", "-f", testenv.Example("nics-storage-client"), "--snapshot", snapshot), "No changes")

	history = f.RecordNode("a")
	inPod := enaAddress(ours[0].Attachment.DeviceIndex)
	require.NoError(t, tree.MoveToPod(inPod))
	rescan()
	f.awaitExplained("a", "handed over: "+inPod)

	// A restart checks EC2 again, and writes nothing anywhere.
	for _, kind := range []v1alpha1.Kind{v1alpha1.KindDevicePool, v1alpha1.KindReadinessRule} {
		testenv.AwaitPolicy(f.Policies(kind), example, func(t *assert.CollectT, rule *v1alpha1.ReadinessRule) {
			assert.Equal(t, v1alpha1.NodeCounts{Selected: 1, Converged: 1}, rule.Status.Nodes)
		})
	}
	f.CatchUp(f.planner)
	requests, writes, checks := f.Requests(), f.ec2Writes(), f.ec2.Count(ec2fake.DescribeInstances, "")
	require.NoError(t, f.planner.Stop())
	require.NoError(t, f.executor.Restart(t.Context()))
	require.NoError(t, f.planner.Restart(t.Context()))
	f.awaitExplained("a", "handed over: "+inPod)
	f.CatchUp(f.planner)
	require.Greater(t, f.ec2.Count(ec2fake.DescribeInstances, ""), checks)
	require.Equal(t, writes, f.ec2Writes())
	require.Zero(t, f.Requests().Since(requests).Writes("nodes", "nodes/status", "nicpolicies/status", "devicepools/status", "readinessrules/status"))
	require.Len(t, history(), 1, "the NIC that a pod uses stays published")
}

func underTheChart(f *fixture) {
	require.NoError(f.t, f.planner.Stop())
	require.NoError(f.t, f.executor.Stop())
	f.Install("--set=executor.aws.enabled=true")
	instance := f.launch("installed", "installed")
	f.ApplyPolicy(nicPolicy, "installed", spec("installed", "count: 2"))

	calls := len(f.ec2.Calls())
	f.startServices()
	f.awaitDegraded("installed", "True NotGranted", "executor.aws.enabled")
	require.Len(f.t, f.ec2.Calls(), calls)
	require.NoError(f.t, f.planner.Stop())

	f.startServices("--aws")
	f.awaitCounts("installed", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.awaitENIs(instance, 2)
	require.EqualValues(f.t, f.Core("namespaces", "").Get("kube-system").GetUID(), f.ours(instance)[0].Tags["nodemuster.io/cluster"])
}
