package nodes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Over protobuf, which a kubelet speaks, the API server stores what JSON could not say.
func TestANodeWithBytesAndTimesThatCannotBeSpeltHoldsBackNoOther(t *testing.T) {
	f := newFixture(t)
	client, err := kube.NewClient(f.Config)
	require.NoError(t, err)
	const latin1 = "caf\xe9"
	odd := withNetwork("True")
	odd.Name, odd.Annotations, odd.Spec.ProviderID = "odd", map[string]string{ownership.AcceptedAnnotation: latin1}, latin1
	odd.Status.NodeInfo = corev1.NodeSystemInfo{BootID: latin1, OSImage: latin1, SystemUUID: latin1}
	odd.Status.Conditions[0].Reason = latin1
	_, err = client.Nodes().Create(t.Context(), &odd, metav1.CreateOptions{})
	require.NoError(t, err)
	f.CreateNodes(withNetwork("False"), numbered(3)...)

	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", enforcementMode: per-boot")
	f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 4, Converged: 4})
	listed, err := pb.NewPlannerServiceClient(f.Dial(f.planner)).ListNodes(t.Context(), &pb.ListNodesRequest{View: pb.View_VIEW_FULL})
	require.NoError(t, err)
	require.Len(t, listed.GetNodes(), 4)

	live, err := client.Nodes().Get(t.Context(), "odd", metav1.GetOptions{})
	require.NoError(t, err)
	live.Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC))
	live, err = client.Nodes().UpdateStatus(t.Context(), live, metav1.UpdateOptions{})
	require.NoError(t, err)
	live.Status.NodeInfo.BootID = "next"
	_, err = client.Nodes().UpdateStatus(t.Context(), live, metav1.UpdateOptions{})
	require.NoError(t, err)
	// The API server can patch no such Node, and quotes all of it in its refusal.
	status := f.awaitCounts(v1alpha1.KindReadinessRule, "network", v1alpha1.NodeCounts{Selected: 4, Converged: 3, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "WriteRefused", "odd: ")
	f.setNetwork("True", numbered(3)...)
	f.AwaitTaint(gateKey, false, numbered(3)...)
	require.NoError(t, client.Nodes().Delete(t.Context(), "odd", metav1.DeleteOptions{}))
}
