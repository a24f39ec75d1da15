package nodes

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/services/executor"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

func inMemoryExecutor(t *testing.T) pb.ExecutorServiceClient {
	service, err := executor.New(executor.Config{Cluster: shared.Config, Concurrency: 4, Allowed: ownership.DefaultAllowedDomains()})
	require.NoError(t, err)
	return pb.NewExecutorServiceClient(rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, service) }))
}

func applyAll(t *testing.T, client pb.ExecutorServiceClient, actions ...*pb.Action) []*pb.ApplyResponse {
	stream, err := client.Apply(t.Context(), &pb.ApplyRequest{Actions: actions})
	require.NoError(t, err)
	results := make([]*pb.ApplyResponse, len(actions))
	for range actions {
		result, err := stream.Recv()
		require.NoError(t, err)
		results[result.GetIndex()] = result
	}
	return results
}

func setting(field pb.Field, key, value string) *pb.Step {
	return &pb.Step{Changes: []*pb.Change{{Field: field, Key: key, To: &value}}}
}

func actionOn(node *corev1.Node, steps ...*pb.Step) *pb.Action {
	return &pb.Action{Kind: &pb.Action_Node{Node: &pb.NodeAction{
		Name: node.Name, Uid: string(node.UID), ResourceVersion: node.ResourceVersion, Taints: kube.TaintsToProto(node.Spec.Taints),
		Facts: []*pb.Fact{{Field: pb.Field_FIELD_CONDITION, Key: "example.com/NetworkReady", Value: new("False")}}, Steps: steps,
	}}}
}

func TestTheExecutorAnswersForEachAction(t *testing.T) {
	r, client := newRig(t), inMemoryExecutor(t)
	taint, resource := setting(pb.Field_FIELD_TAINT, gateKey+":NoSchedule", ""), setting(pb.Field_FIELD_RESOURCE, infiniband, "1000")
	nothing := func(string) {}
	tests := []struct {
		name      string
		meanwhile func(node string)
		step      *pb.Step
		want      pb.Outcome
		message   string
	}{
		{"conflict", func(node string) { r.Kubectl("taint", "node", node, "theirs=v:NoExecute") }, resource, pb.Outcome_OUTCOME_APPLIED, ""},
		{"recovered", func(node string) { r.setNetwork("True", node) }, resource, pb.Outcome_OUTCOME_STALE, `condition "example.com/NetworkReady" has changed`},
		{"taken", func(node string) { r.Kubectl("label", "node", node, "k=theirs") }, setting(pb.Field_FIELD_LABEL, "k", "v"), pb.Outcome_OUTCOME_STALE, `label "k"`},
		{"done", func(node string) { r.Kubectl("taint", "node", node, gateKey+":NoSchedule") }, taint, pb.Outcome_OUTCOME_UNCHANGED, ""},
		{"deleted", func(node string) { r.Kubectl("delete", "node", node) }, resource, pb.Outcome_OUTCOME_GONE, ""},
		{"replaced", func(node string) { r.Kubectl("delete", "node", node); r.create(withNetwork("False"), node) }, resource, pb.Outcome_OUTCOME_GONE, ""},
		{"native", nothing, setting(pb.Field_FIELD_RESOURCE, "cpu", "1"), pb.Outcome_OUTCOME_REFUSED, `"cpu" is reserved`},
		{"role", nothing, setting(pb.Field_FIELD_LABEL, "node-role.kubernetes.io/x", ""), pb.Outcome_OUTCOME_REFUSED, "reserved for Kubernetes"},
		{"cordon", nothing, setting(pb.Field_FIELD_TAINT, "node.kubernetes.io/unschedulable:NoSchedule", ""), pb.Outcome_OUTCOME_REFUSED, "reserved for Kubernetes"},
		{"override", nothing, setting(pb.Field_FIELD_ANNOTATION, "override.nodemuster.io/g", "{}"), pb.Outcome_OUTCOME_REFUSED, "nodemuster's own"},
		{"condition", nothing, setting(pb.Field_FIELD_CONDITION, "Ready", "True"), pb.Outcome_OUTCOME_REFUSED, "cannot be written"},
	}
	var actions []*pb.Action
	for _, test := range tests {
		r.create(withNetwork("False"), test.name)
		actions = append(actions, actionOn(r.node(test.name), taint, test.step))
		test.meanwhile(test.name)
	}
	for i, result := range applyAll(t, client, actions...) {
		require.Equal(t, tests[i].want, result.GetOutcome(), "%s: %s", tests[i].name, result.GetMessage())
		require.Contains(t, result.GetMessage(), tests[i].message, tests[i].name)
	}
	require.Equal(t, []string{"conflict", "done"}, r.tainted(), "an action that ends early must have written nothing")
	require.True(t, hasTaint(r.node("conflict"), "theirs"))
	r.awaitResource(1000, "conflict")
}

func TestAStatusNeverLandsOnANewerGeneration(t *testing.T) {
	r, client := newRig(t), inMemoryExecutor(t)
	r.planner.Kill()
	r.policy(v1alpha1.KindReadinessRule, "network", netGate+", dryRun: true")
	rule, err := r.Dynamic.Resource(v1alpha1.KindReadinessRule.Resource()).Get(t.Context(), "network", metav1.GetOptions{})
	require.NoError(t, err)
	write := func(closed int) *pb.ApplyResponse {
		return applyAll(t, client, &pb.Action{Kind: &pb.Action_Status{Status: &pb.StatusAction{
			Policy: reconcile.PolicyRef(v1alpha1.KindReadinessRule, rule), StatusJson: fmt.Sprintf(`{"observedGeneration":1,"closedNodes":%d}`, closed),
		}}})[0]
	}
	r.Kubectl("label", "readinessrule", "network", "same=generation")
	require.Equal(t, pb.Outcome_OUTCOME_APPLIED, write(1).GetOutcome())
	r.policy(v1alpha1.KindReadinessRule, "network", netGate)
	require.Equal(t, "the policy is now at generation 2", write(2).GetMessage())
	require.Equal(t, "1", r.Kubectl("get", "readinessrule", "network", "-o", "jsonpath={.status.closedNodes}"))
}

func TestABatchHoldsAThousandActions(t *testing.T) {
	client := inMemoryExecutor(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "u", ResourceVersion: "1"}}
	refused := []*pb.Action{actionOn(node, setting(pb.Field_FIELD_RESOURCE, "cpu", "1"))}
	require.Equal(t, pb.Outcome_OUTCOME_REFUSED, applyAll(t, client, slices.Repeat(refused, 1000)...)[999].GetOutcome())

	stream, err := client.Apply(t.Context(), &pb.ApplyRequest{Actions: slices.Repeat(refused, 1001)})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	require.ErrorContains(t, err, "no more than 1000")
}
