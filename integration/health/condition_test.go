package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

const (
	conditionType = "example.com/HardwareHealthy"
	noFaults      = `size(gpus) == 8 && !faults.exists(f, f.severity == "Fatal")`
)

func repairGate(condition, check string, fields ...string) string {
	spec := fmt.Sprintf(`nodeCondition: %s, checks: [{name: c, expression: '%s'}], taint: {key: %s, effect: NoSchedule}`, condition, check, healthKey)
	return testenv.Manifest(v1alpha1.KindReadinessRule, "repair", strings.Join(append(fields, spec), ", "))
}

func (f *fixture) applyRepairGate(check string, fields ...string) {
	f.Apply(repairGate(conditionType, check, fields...))
}

func isOurs(condition corev1.NodeCondition) bool { return condition.Type == conditionType }

// conditionOf returns the gate's condition on a node, or the zero value.
func conditionOf(node *corev1.Node) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, isOurs); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

// awaitCondition waits until the gate's condition has a status on each node. The empty status matches a missing condition.
func (f *fixture) awaitCondition(status corev1.ConditionStatus, names ...string) {
	f.t.Helper()
	f.AwaitNodes(fmt.Sprintf("the condition to be %q", status), func(node *corev1.Node) bool { return conditionOf(node).Status == status }, names...)
}

func TestTheConditionFollowsItsGateAndTouchesNoOther(t *testing.T) {
	f, template := newFixture(t), machine("a")
	longAgo := metav1.NewTime(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, other := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeDiskPressure, "example.com/Theirs"} {
		template.Status.Conditions = append(template.Status.Conditions, corev1.NodeCondition{
			Type: other, Status: "True", Reason: "Theirs", Message: "theirs", LastHeartbeatTime: longAgo, LastTransitionTime: longAgo,
		})
	}
	f.CreateNodes(template, "a")
	others, history := f.Node("a").Status.Conditions, f.RecordNode("a")
	f.report(whole(t), "a")
	f.applyRepairGate(noFaults)
	f.awaitCondition("True", "a")

	// Times are whole seconds, so only an old one shows whether it has been written again.
	backdate := func() {
		f.PatchNodes(`{"status": {"conditions": [{"type": "`+conditionType+`", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}}`, "a")
	}
	requireTransition := func(status corev1.ConditionStatus, reason string, cause func()) {
		t.Helper()
		backdate()
		cause()
		f.awaitCondition(status, "a")
		condition := conditionOf(f.Node("a"))
		require.Equal(t, reason, condition.Reason)
		require.True(t, longAgo.Before(&condition.LastTransitionTime), "lastTransitionTime must move with the status")
	}

	requireTransition("False", "NodemusterCheckFailed", func() { f.report(withDeadGPU(t), "a") })
	require.Contains(t, conditionOf(f.Node("a")).Message, gpu)

	t.Log("Neither another fault nor a restart starts the repairer's clock again.")
	backdate()
	before := conditionOf(f.Node("a"))
	worse := withDeadGPU(t)
	worse.Faults = append(worse.Faults, &pb.Fault{Code: "HostMemoryErrors", Severity: "Fatal", Message: "ue_count rose"})
	f.restartPlanner()
	f.report(worse, "a")
	f.awaitExplain("a", "HostMemoryErrors")
	f.CatchUp(f.planner)
	require.Equal(t, before, conditionOf(f.Node("a")))

	t.Log("Either kind of override takes the node back from the repairer.")
	override := func(args ...string) func() {
		return func() { f.Muster(append([]string{"override", "a", "repair"}, args...)...) }
	}
	requireTransition("Unknown", "NodemusterGateClosed", override("--closed", "--for=1h", "--reason=looking into it"))
	requireTransition("False", "NodemusterCheckFailed", override("--clear"))
	requireTransition("True", "NodemusterGateOpen", override("--for=1h", "--reason=a false alarm"))
	requireTransition("False", "NodemusterCheckFailed", override("--clear"))

	f.gates.Delete("repair")
	f.awaitCondition("", "a")
	f.AwaitTaint(healthKey, false, "a")
	for _, version := range history() {
		if conditionOf(version).Status == "False" {
			require.True(t, testenv.HasTaint(version, healthKey), "the condition is False only on a closed node")
		}
		require.ElementsMatch(t, others, slices.DeleteFunc(version.Status.Conditions, isOurs))
	}
}

func TestReleaseRemovesOnlyOurCondition(t *testing.T) {
	f := newFixture(t)
	f.join(whole(t), "ours", "theirs")
	f.SetNodeCondition(conditionType, "False", "theirs")
	theirs := conditionOf(f.Node("theirs"))
	f.applyRepairGate(noFaults)
	f.awaitCondition("True", "ours")
	f.gates.AwaitCondition("repair", v1alpha1.ConditionDegraded, "True Conflict")
	f.awaitExplain("theirs", "is set by someone else")
	f.report(withDeadGPU(t), "ours")
	f.awaitCondition("False", "ours")

	require.NoError(t, f.planner.Stop())
	f.Muster("release")
	require.Empty(t, f.Node("ours").Status.Conditions)
	require.False(t, testenv.HasTaint(f.Node("ours"), healthKey))
	require.Equal(t, theirs, conditionOf(f.Node("theirs")))
}

func TestTheKubeletsConditionsAreRefused(t *testing.T) {
	f := newFixture(t)
	f.CreateNodes(machine("a"), "a")
	node, executor := f.Node("a"), pb.NewExecutorServiceClient(f.Dial(f.executor))
	for _, reserved := range []string{"Ready", "ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"} {
		_, err := f.gates.Client.Create(t.Context(), testenv.Parse(t, "%s", repairGate(reserved, noFaults)), metav1.CreateOptions{})
		require.ErrorContains(t, err, "that condition is the kubelet's own")

		for _, status := range []*string{new("False"), nil} {
			result := testenv.ApplyActions(t, executor, &pb.Action{Kind: &pb.Action_Node{Node: &pb.NodeAction{
				Name: node.Name, Uid: string(node.UID), ResourceVersion: node.ResourceVersion,
				Steps: []*pb.Step{{Changes: []*pb.Change{{Field: pb.Field_FIELD_CONDITION, Key: reserved, To: status}}}},
			}}})[0]
			require.Equal(t, pb.Outcome_OUTCOME_REFUSED, result.GetOutcome())
			require.Contains(t, result.GetMessage(), "that condition is the kubelet's own")
		}
	}
	require.Equal(t, node, f.Node("a"))
}
