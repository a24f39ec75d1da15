package nodes

import (
	"encoding/json"
	"fmt"
	"slices"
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
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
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

func (r *rig) setNetwork(status string, names ...string) {
	r.t.Helper()
	r.patch(`{"status":{"conditions":[{"type":"example.com/NetworkReady","status":"`+status+`"}]}}`, names...)
}

func (r *rig) tainted() (names []string) {
	nodes, err := r.Client.CoreV1().Nodes().List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	for _, node := range nodes.Items {
		if hasTaint(&node, gateKey) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (r *rig) awaitEvents(node string, want ...string) {
	r.t.Helper()
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		events, err := r.Client.CoreV1().Events("default").List(r.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + node})
		require.NoError(t, err)
		var got []string
		for _, event := range events.Items {
			got = append(got, event.Type+" "+event.Reason+": "+event.Message)
		}
		assert.Equal(t, want, got)
	})
}

func TestStartUpAndRunTimeGates(t *testing.T) {
	const startUp = "startup-taint.cluster-autoscaler.kubernetes.io/network"
	r := newRig(t)
	r.examples("gate-startup")
	r.catchUp()
	r.create(withNetwork("", startUp), "a")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network-startup", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	history := r.history()
	r.setNetwork("True", "a")
	r.awaitTaint(startUp, false, "a")
	for _, version := range history() {
		marked := strings.Count(version.Annotations[ownership.RecordAnnotation], `"passed":true`) == 2
		require.Equal(t, marked, !hasTaint(version, startUp), "the marker and the taint must move together")
	}

	r.Kubectl("taint", "node", "a", startUp+":NoSchedule")
	r.awaitTaint(startUp, false, "a")

	r.setNetwork("False", "a")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 1, Pending: 1})
	r.Kubectl("patch", "readinessrule", "network", "--type=merge", "-p", `{"spec":{"failAfter":"1s","recoverAfter":"1s"}}`)
	r.awaitTaint(gateKey, true, "a")
	require.False(t, hasTaint(r.node("a"), startUp))
	r.setNetwork("True", "a")
	r.awaitTaint(gateKey, false, "a")
	r.awaitEvents("a",
		"Warning GateClosed: ReadinessRule/network closed the node: condition example.com/NetworkReady is False",
		"Normal GateOpened: ReadinessRule/network no longer closes the node")
}

func TestHardwareGates(t *testing.T) {
	const fabric, whole = "readiness.k8s.io/gpu-infiniband", "readiness.k8s.io/all-devices"
	r := newRig(t)
	r.examples("gpu-labels", "gate-gpu-infiniband", "gate-missing-devices")
	r.Kubectl("patch", "readinessrule", "gpu-infiniband", "--type=merge", "-p", `{"spec":{"failAfter":null,"recoverAfter":null}}`)
	r.catchUp()
	r.create(corev1.Node{}, "a")
	r.awaitTaint(whole, true, "a")
	r.report(server(t), "a")
	r.awaitLabel(gpuCount, "8", "a")
	require.False(t, hasTaint(r.node("a"), fabric) || hasTaint(r.node("a"), whole))

	r.report(server(t, func(tree *sysfstest.Tree) error { return tree.PortDown(sysfstest.InfiniBandAddress(5)) }), "a")
	r.awaitTaint(fabric, true, "a")
	why := "check eight-ports failed (" + sysfstest.InfiniBandAddress(5) + " (mlx5_5 port 1) is not active)"
	require.Contains(t, r.node("a").Annotations[ownership.RecordAnnotation], why)
	r.awaitEvents("a", "Warning GateClosed: ReadinessRule/gpu-infiniband closed the node: "+why)
	r.report(server(t), "a")
	r.awaitTaint(fabric, false, "a")

	// All GPUs vanish while the planner is down, and take with them the label that one gate selects on.
	r.planner.Kill()
	bare := server(t)
	bare.Devices = slices.DeleteFunc(bare.GetDevices(), func(device *pb.Device) bool { return device.GetGpu() != nil })
	r.report(bare, "a")
	require.NoError(t, r.planner.Start())
	r.awaitLabel(gpuCount, "", "a")
	r.catchUp()
	require.True(t, hasTaint(r.node("a"), fabric) && hasTaint(r.node("a"), whole))

	r.Muster("accept", "a")
	r.awaitTaint(whole, false, "a")
	r.awaitTaint(fabric, false, "a")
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
	r := newRig(t)
	r.create(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"node.kubernetes.io/instance-type": "p5.48xlarge"}}}, "a")
	r.patch(`{"status":{"nodeInfo":{"bootID":"one"}}}`, "a")
	r.examples("gate-efa")
	require.NoError(t, r.probes.Set("a", adapters(31, "one")))
	r.awaitTaint(key, true, "a")
	require.NoError(t, r.probes.Set("a", adapters(32, "one")))
	r.awaitTaint(key, false, "a")
	r.patch(`{"status":{"nodeInfo":{"bootID":"two"}}}`, "a")
	r.awaitTaint(key, true, "a")
	require.NoError(t, r.probes.Set("a", adapters(32, "two")))
	r.awaitTaint(key, false, "a")
}

func TestMaxUnavailableHoldsWhenAHundredNodesFailAtOnce(t *testing.T) {
	r, names := newRig(t), numbered(100)
	r.create(withNetwork("True"), names...)
	r.policy(v1alpha1.KindReadinessRule, "network", netReady+`, taint: {key: readiness.k8s.io/network, effect: NoExecute}`)
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 100, Converged: 100})

	r.setNetwork("False", names...)
	status := r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 100, Converged: 10, Held: 90})
	requireCondition(t, status, "Degraded", "True", "MaxUnavailable", "90 held of 100 nodes")
	text, err := json.Marshal(status)
	require.NoError(t, err)
	require.Less(t, len(text), 8000)
	closed := r.tainted()
	require.Len(t, closed, 10)

	require.NoError(t, r.planner.Restart(t.Context()))
	r.catchUp()
	require.Equal(t, closed, r.tainted())

	// A recovery goes through and frees its slot, and a node that has not opened yet needs none.
	r.Kubectl("delete", "node", closed[0])
	r.setNetwork("True", closed[1])
	r.awaitTaint(gateKey, false, closed[1])
	r.create(withNetwork("False"), "newcomer")
	r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 100, Converged: 12, Held: 88})
	require.Len(t, r.tainted(), 11)
	require.Contains(t, r.tainted(), "newcomer")
}

func TestDryRunFollowsTheFleetAndEnforcingDoesWhatItSaid(t *testing.T) {
	r := newRig(t)
	awaitPreview := func(want v1alpha1.DryRunResults) {
		t.Helper()
		r.awaitStatus(v1alpha1.KindReadinessRule, "network", func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) {
			assert.Equal(t, &want, status.DryRunResults)
		})
	}
	r.create(withNetwork("True"), "a", "b", "c")
	r.create(withNetwork("True", gateKey), "booting")
	r.create(withNetwork(""), "mute")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 2, dryRun: true, nodeSelector: {matchLabels: {selects: none}}")
	awaitPreview(v1alpha1.DryRunResults{Summary: "No changes needed"})
	require.JSONEq(t, `{"affectedNodes":0,"taintsToAdd":0,"taintsToRemove":0,"riskyOperations":0,"summary":"No changes needed"}`,
		r.Kubectl("get", "readinessrule", "network", "-o", "jsonpath={.status.dryRunResults}"))

	before := r.Requests()
	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 2, dryRun: true")
	awaitPreview(v1alpha1.DryRunResults{AffectedNodes: 5, TaintsToAdd: 1, TaintsToRemove: 1, RiskyOperations: 1,
		Summary: "would add the taint to 1 node(s); would remove the taint from 1 node(s); 1 node(s) lack a condition"})
	r.setNetwork("False", "a", "b", "mute")
	awaitPreview(v1alpha1.DryRunResults{AffectedNodes: 5, TaintsToAdd: 2, TaintsToRemove: 1,
		Summary: "would add the taint to 2 node(s); would remove the taint from 1 node(s); maxUnavailable would hold 1 node(s) open"})
	require.Equal(t, 3, r.Requests().Since(before).Writes("nodes", "nodes/status"), "only the test's own")

	before = r.Requests()
	r.patch(`{"metadata":{"labels":{"unrelated":"change"}}}`, "a", "b", "c")
	r.catchUp()
	require.Zero(t, r.Requests().Since(before).Writes("readinessrules/status"))

	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", maxUnavailable: 2")
	status := r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 5, Converged: 4, Held: 1})
	require.Nil(t, status.DryRunResults)
	require.Len(t, r.tainted(), 2)
	require.Subset(t, []string{"a", "b", "mute"}, r.tainted())
}

func TestTwoGatesShareATaintAndLeavingTheSelectorLosesIt(t *testing.T) {
	r := newRig(t)
	r.create(withNetwork("False"), "a")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.policy(v1alpha1.KindReadinessRule, "burn-in", `nodeSelector: {matchExpressions: [{key: tested, operator: DoesNotExist}]},
  checks: [{name: never, expression: "false"}], taint: {key: readiness.k8s.io/network, effect: NoSchedule}`)
	r.awaitCounts(v1alpha1.KindReadinessRule, "burn-in", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	history := r.history()
	r.setNetwork("True", "a")
	r.awaitStatus(v1alpha1.KindReadinessRule, "network", func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) {
		assert.Equal(t, new(int32(0)), status.ClosedNodes)
	})
	for _, version := range history() {
		require.True(t, hasTaint(version, gateKey))
	}
	r.Kubectl("label", "node", "a", "tested=yes")
	r.awaitTaint(gateKey, false, "a")
}

func TestAnOverrideHoldsUntilItsTime(t *testing.T) {
	r := newRig(t)
	r.create(withNetwork("False"), "a")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.awaitTaint(gateKey, true, "a")
	override := func(length time.Duration) {
		until := time.Now().Add(length).Format(time.RFC3339)
		r.Kubectl("annotate", "--overwrite", "node", "a", `override.nodemuster.io/network={"state":"open","until":"`+until+`","reason":"testing"}`)
	}
	override(time.Hour)
	r.awaitTaint(gateKey, false, "a")
	override(2 * time.Second)
	r.awaitTaint(gateKey, true, "a")
}

func TestAReservedTaintKeyTouchesNothing(t *testing.T) {
	r := newRig(t)
	r.create(withNetwork("True"), "a")
	history := r.history()
	r.policy(v1alpha1.KindReadinessRule, "network", netReady+`, taint: {key: node.kubernetes.io/not-ready, effect: NoSchedule}`)
	status := r.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Ready", "False", "InvalidRule", `spec.taint.key: "node.kubernetes.io/not-ready" is reserved`)
	r.catchUp()
	require.Len(t, history(), 1)
}

func TestARacingWriterLosesNoTaint(t *testing.T) {
	const rounds = 40
	r := newRig(t)
	r.create(withNetwork("True"), "a")
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	r.catchUp()
	nodes := r.Client.CoreV1().Nodes()
	for round := range rounds {
		closing := round%2 == 0
		r.setNetwork(map[bool]string{true: "False", false: "True"}[closing], "a")
		require.NoError(t, retry.RetryOnConflict(wait.Backoff{Steps: 100}, func() error {
			node := r.node("a")
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fmt.Sprint("example.com/theirs-", round), Effect: corev1.TaintEffectNoSchedule})
			_, err := nodes.Update(t.Context(), node, metav1.UpdateOptions{})
			return err
		}))
		r.awaitTaint(gateKey, closing, "a")
	}
	node := r.node("a")
	for round := range rounds {
		require.True(t, hasTaint(node, fmt.Sprint("example.com/theirs-", round)), round)
	}
}
