package nodes

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	gateKey  = "readiness.k8s.io/network"
	netReady = `conditions: [{type: example.com/NetworkReady, requiredStatus: "True"}]`
	netGate  = netReady + `, taint: {key: readiness.k8s.io/network, effect: NoSchedule}`
)

// withNetwork is a Node with that condition, unless the status is empty, and with some taints.
func withNetwork(status corev1.ConditionStatus, taints ...string) (node corev1.Node) {
	if status != "" {
		node.Status.Conditions = []corev1.NodeCondition{{Type: "example.com/NetworkReady", Status: status}}
	}
	for _, key := range taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func (f *fixture) setNetwork(status corev1.ConditionStatus, names ...string) {
	f.t.Helper()
	f.SetNodeCondition("example.com/NetworkReady", status, names...)
}

func (f *fixture) tainted() (names []string) {
	nodes, err := f.Client.CoreV1().Nodes().List(f.t.Context(), metav1.ListOptions{})
	require.NoError(f.t, err)
	for _, node := range nodes.Items {
		if testenv.HasTaint(&node, gateKey) {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestStartUpAndRunTimeGates(t *testing.T) {
	const startUp = "startup-taint.cluster-autoscaler.kubernetes.io/network"
	f := newFixture(t)
	f.ApplyExamples("gate-startup")
	f.catchUp()
	f.CreateNodes(withNetwork("", startUp), "a")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network-startup", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	history := f.RecordNode("a")
	f.setNetwork("True", "a")
	f.AwaitTaint(startUp, false, "a")
	for _, version := range history() {
		marked := strings.Count(version.Annotations[ownership.RecordAnnotation], `"passed":true`) == 2
		require.Equal(t, marked, !testenv.HasTaint(version, startUp), "the marker and the taint must move together")
	}

	f.Kubectl("taint", "node", "a", startUp+":NoSchedule")
	f.AwaitTaint(startUp, false, "a")

	f.setNetwork("False", "a")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 1, Pending: 1})
	f.Kubectl("patch", "readinessrule", "network", "--type=merge", "-p", `{"spec":{"failAfter":"1s","recoverAfter":"1s"}}`)
	f.AwaitTaint(gateKey, true, "a")
	require.False(t, testenv.HasTaint(f.Node("a"), startUp))
	f.setNetwork("True", "a")
	f.AwaitTaint(gateKey, false, "a")
	f.AwaitEvents("default", "a",
		"Warning GateClosed: ReadinessRule/network closed the node: condition example.com/NetworkReady is False",
		"Normal GateOpened: ReadinessRule/network no longer closes the node")
}

func TestHardwareGates(t *testing.T) {
	const fabric, whole = "readiness.k8s.io/gpu-infiniband", "readiness.k8s.io/all-devices"
	f := newFixture(t)
	f.ApplyExamples("gpu-labels", "gate-gpu-infiniband", "gate-missing-devices")
	f.Kubectl("patch", "readinessrule", "gpu-infiniband", "--type=merge", "-p", `{"spec":{"failAfter":null,"recoverAfter":null}}`)
	f.catchUp()
	f.CreateNodes(corev1.Node{}, "a")
	f.AwaitTaint(whole, true, "a")
	f.report(gpuServer(t), "a")
	f.AwaitLabel(gpuCount, "8", "a")
	require.False(t, testenv.HasTaint(f.Node("a"), fabric) || testenv.HasTaint(f.Node("a"), whole))

	f.report(gpuServer(t, func(tree *sysfstest.Tree) error { return tree.PortDown(sysfstest.InfiniBandAddress(5)) }), "a")
	f.AwaitTaint(fabric, true, "a")
	why := "check eight-ports failed (" + sysfstest.InfiniBandAddress(5) + " (mlx5_5 port 1) is DOWN, not active)"
	require.Contains(t, f.Node("a").Annotations[ownership.RecordAnnotation], why)
	f.AwaitEvents("default", "a", "Warning GateClosed: ReadinessRule/gpu-infiniband closed the node: "+why)
	f.report(gpuServer(t), "a")
	f.AwaitTaint(fabric, false, "a")

	// All GPUs vanish while the planner is down, and take with them the label that one gate selects on.
	f.planner.Kill()
	f.report(gpuServer(t, func(tree *sysfstest.Tree) (err error) {
		for i := range 8 {
			err = errors.Join(err, tree.Remove(sysfstest.GPUAddress(i)))
		}
		return err
	}), "a")
	require.NoError(t, f.planner.Start())
	f.AwaitLabel(gpuCount, "", "a")
	f.catchUp()
	require.True(t, testenv.HasTaint(f.Node("a"), fabric) && testenv.HasTaint(f.Node("a"), whole))

	f.Muster("accept", "a")
	f.AwaitTaint(whole, false, "a")
	f.AwaitTaint(fabric, false, "a")
}

func TestPerBootGateOnEFA(t *testing.T) {
	const key = "readiness.k8s.io/efa"
	adapters := func(count int, boot string) *pb.Inventory {
		inventory := &pb.Inventory{Complete: true, BootId: boot}
		for i := range count {
			inventory.Devices = append(inventory.Devices, &pb.Device{
				PciAddress: fmt.Sprintf("0000:%02x:00.0", i), VendorId: "1d0f", DeviceId: "efa1", Driver: "efa", Kind: &pb.Device_Nic{Nic: &pb.Nic{}},
			})
		}
		return inventory
	}
	f := newFixture(t)
	f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"node.kubernetes.io/instance-type": "p5.48xlarge"}}}, "a")
	f.PatchNodes(`{"status":{"nodeInfo":{"bootID":"one"}}}`, "a")
	f.ApplyExamples("gate-efa")
	require.NoError(t, f.probes.Set("a", adapters(31, "one")))
	f.AwaitTaint(key, true, "a")
	require.NoError(t, f.probes.Set("a", adapters(32, "one")))
	f.AwaitTaint(key, false, "a")
	f.PatchNodes(`{"status":{"nodeInfo":{"bootID":"two"}}}`, "a")
	f.AwaitTaint(key, true, "a")
	require.NoError(t, f.probes.Set("a", adapters(32, "two")))
	f.AwaitTaint(key, false, "a")
}

func TestMaxUnavailableHoldsWhenAHundredNodesFailAtOnce(t *testing.T) {
	f, names := newFixture(t), numbered(100)
	f.CreateNodes(withNetwork("True"), names...)
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netReady+`, taint: {key: readiness.k8s.io/network, effect: NoExecute}`)
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 100, Converged: 100})

	f.setNetwork("False", names...)
	status := f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 100, Converged: 10, Held: 90})
	requireCondition(t, status, "Degraded", "True", "MaxUnavailable", "90 of 100 nodes fail and are held, because maxUnavailable (10%) is used up")
	text, err := json.Marshal(status)
	require.NoError(t, err)
	require.Less(t, len(text), 8000)
	closed := f.tainted()
	require.Len(t, closed, 10)

	require.NoError(t, f.planner.Restart(t.Context()))
	f.catchUp()
	require.Equal(t, closed, f.tainted())

	// A recovery goes through and frees its slot, but a deleted node keeps its own.
	f.Kubectl("delete", "node", closed[0])
	f.setNetwork("True", closed[1])
	f.AwaitTaint(gateKey, false, closed[1])
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 99, Converged: 10, Held: 89})
	require.Len(t, f.tainted(), 9)

	// A node that has not opened yet is kept out with NoSchedule, which needs no slot.
	f.CreateNodes(withNetwork("False"), "newcomer")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 100, Converged: 10, Held: 90})
	require.Len(t, f.tainted(), 10)
	require.Contains(t, f.Node("newcomer").Spec.Taints, corev1.Taint{Key: gateKey, Effect: corev1.TaintEffectNoSchedule})
}

func TestDryRunFollowsTheFleetAndEnforcingDoesWhatItSaid(t *testing.T) {
	f := newFixture(t)
	awaitPreview := func(want v1alpha1.DryRunResults) {
		t.Helper()
		f.awaitStatus(v1alpha1.KindReadinessRule, "network", func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) {
			assert.Equal(t, &want, status.DryRunResults)
		})
	}
	f.CreateNodes(withNetwork("True"), "a", "b", "c")
	f.CreateNodes(withNetwork("True", gateKey), "booting")
	f.CreateNodes(withNetwork(""), "mute")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 2, dryRun: true, nodeSelector: {matchLabels: {selects: none}}")
	awaitPreview(v1alpha1.DryRunResults{Summary: "No changes needed"})
	require.JSONEq(t, `{"affectedNodes":0,"taintsToAdd":0,"taintsToRemove":0,"riskyOperations":0,"summary":"No changes needed"}`,
		f.Kubectl("get", "readinessrule", "network", "-o", "jsonpath={.status.dryRunResults}"))

	before := f.Requests()
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 2, dryRun: true")
	awaitPreview(v1alpha1.DryRunResults{AffectedNodes: 5, TaintsToAdd: 1, TaintsToRemove: 1, RiskyOperations: 1,
		Summary: "would add the taint to 1 node(s); would remove the taint from 1 node(s); 1 node(s) lack a condition"})
	f.setNetwork("False", "a", "b", "mute")
	awaitPreview(v1alpha1.DryRunResults{AffectedNodes: 5, TaintsToAdd: 2, TaintsToRemove: 1,
		Summary: "would add the taint to 2 node(s); would remove the taint from 1 node(s); maxUnavailable would hold 1 node(s) open"})
	require.Equal(t, 3, f.Requests().Since(before).Writes("nodes", "nodes/status"), "only the test's own")

	before = f.Requests()
	f.PatchNodes(`{"metadata":{"labels":{"unrelated":"change"}}}`, "a", "b", "c")
	f.catchUp()
	require.Zero(t, f.Requests().Since(before).Writes("readinessrules/status"))

	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 2")
	status := f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 5, Converged: 4, Held: 1})
	require.Nil(t, status.DryRunResults)
	require.Len(t, f.tainted(), 2)
	require.Subset(t, []string{"a", "b", "mute"}, f.tainted())
}

func TestTwoGatesShareATaintAndLeavingTheSelectorLosesIt(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(withNetwork("False"), "a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "burn-in", `nodeSelector: {matchExpressions: [{key: tested, operator: DoesNotExist}]},
  checks: [{name: never, expression: "false"}], taint: {key: readiness.k8s.io/network, effect: NoSchedule}`)
	f.awaitCounts(v1alpha1.KindReadinessRule, "burn-in", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	history := f.RecordNode("a")
	f.setNetwork("True", "a")
	f.awaitStatus(v1alpha1.KindReadinessRule, "network", func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) {
		assert.Equal(t, new(int32(0)), status.ClosedNodes)
	})
	for _, version := range history() {
		require.True(t, testenv.HasTaint(version, gateKey))
	}
	f.Kubectl("label", "node", "a", "tested=yes")
	f.AwaitTaint(gateKey, false, "a")
}

func TestAnOverrideHoldsUntilItsTime(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(withNetwork("False"), "a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	f.AwaitTaint(gateKey, true, "a")
	override := func(length time.Duration) {
		until := time.Now().Add(length).Format(time.RFC3339)
		f.Kubectl("annotate", "--overwrite", "node", "a", `override.nodemuster.io/network={"state":"open","until":"`+until+`","reason":"testing"}`)
	}
	override(time.Hour)
	f.AwaitTaint(gateKey, false, "a")
	override(2 * time.Second)
	f.AwaitTaint(gateKey, true, "a")
}

func TestAReservedTaintKeyTouchesNothing(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(withNetwork("True"), "a")
	history := f.RecordNode("a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netReady+`, taint: {key: node.kubernetes.io/not-ready, effect: NoSchedule}`)
	status := f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Ready", "False", "InvalidRule", `spec.taint.key: "node.kubernetes.io/not-ready" is reserved`)
	f.catchUp()
	require.Len(t, history(), 1)
}

func TestARacingWriterLosesNoTaint(t *testing.T) {
	const rounds = 40
	f := newFixture(t)
	f.CreateNodes(withNetwork("True"), "a")
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	f.catchUp()
	nodes := f.Client.CoreV1().Nodes()
	for round := range rounds {
		closing := round%2 == 0
		f.setNetwork(map[bool]corev1.ConditionStatus{true: "False", false: "True"}[closing], "a")
		require.NoError(t, retry.RetryOnConflict(wait.Backoff{Steps: 100}, func() error {
			node := f.Node("a")
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fmt.Sprint("example.com/theirs-", round), Effect: corev1.TaintEffectNoSchedule})
			_, err := nodes.Update(t.Context(), node, metav1.UpdateOptions{})
			return err
		}))
		f.AwaitTaint(gateKey, closing, "a")
	}
	node := f.Node("a")
	for round := range rounds {
		require.True(t, testenv.HasTaint(node, fmt.Sprint("example.com/theirs-", round)), round)
	}
}
