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
	"github.com/nodemuster/nodemuster/integration/testenv"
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
	f, client := newFixture(t), inMemoryExecutor(t)
	taint, resource := setting(pb.Field_FIELD_TAINT, gateKey+":NoSchedule", ""), setting(pb.Field_FIELD_RESOURCE, infiniband, "1000")
	nothing := func(string) {}
	tests := []struct {
		name      string
		meanwhile func(node string)
		step      *pb.Step
		want      pb.Outcome
		message   string
	}{
		{"conflict", func(node string) { f.Kubectl("taint", "node", node, "theirs=v:NoExecute") }, resource, pb.Outcome_OUTCOME_APPLIED, ""},
		{"recovered", func(node string) { f.setNetwork("True", node) }, resource, pb.Outcome_OUTCOME_STALE, `condition "example.com/NetworkReady" has changed`},
		{"taken", func(node string) { f.Kubectl("label", "node", node, "k=theirs") }, setting(pb.Field_FIELD_LABEL, "k", "v"), pb.Outcome_OUTCOME_STALE, `label "k"`},
		{"done", func(node string) { f.Kubectl("taint", "node", node, gateKey+":NoSchedule") }, taint, pb.Outcome_OUTCOME_UNCHANGED, ""},
		{"deleted", func(node string) { f.Kubectl("delete", "node", node) }, resource, pb.Outcome_OUTCOME_GONE, ""},
		{"replaced", func(node string) { f.Kubectl("delete", "node", node); f.CreateNodes(withNetwork("False"), node) }, resource, pb.Outcome_OUTCOME_GONE, ""},
		{"native", nothing, setting(pb.Field_FIELD_RESOURCE, "cpu", "1"), pb.Outcome_OUTCOME_REFUSED, `"cpu" is reserved`},
		{"no-effect", nothing, setting(pb.Field_FIELD_TAINT, "example.com/a", "1"), pb.Outcome_OUTCOME_REFUSED, `"" is not the effect of a taint`},
		{"role", nothing, setting(pb.Field_FIELD_LABEL, "node-role.kubernetes.io/x", ""), pb.Outcome_OUTCOME_REFUSED, "reserved for Kubernetes"},
		{"cordon", nothing, setting(pb.Field_FIELD_TAINT, "node.kubernetes.io/unschedulable:NoSchedule", ""), pb.Outcome_OUTCOME_REFUSED, "reserved for Kubernetes"},
		{"override", nothing, setting(pb.Field_FIELD_ANNOTATION, "override.nodemuster.io/g", "{}"), pb.Outcome_OUTCOME_REFUSED, "nodemuster's own"},
		{"condition", nothing, setting(pb.Field_FIELD_CONDITION, "Ready", "True"), pb.Outcome_OUTCOME_REFUSED, "reserved"},
	}
	var actions []*pb.Action
	for _, test := range tests {
		f.CreateNodes(withNetwork("False"), test.name)
		actions = append(actions, actionOn(f.Node(test.name), taint, test.step))
		test.meanwhile(test.name)
	}
	for i, result := range testenv.ApplyActions(t, client, actions...) {
		require.Equal(t, tests[i].want, result.GetOutcome(), "%s: %s", tests[i].name, result.GetMessage())
		require.Contains(t, result.GetMessage(), tests[i].message, tests[i].name)
	}
	require.Equal(t, []string{"conflict", "done"}, f.tainted(), "an action that ends early must have written nothing")
	require.True(t, testenv.HasTaint(f.Node("conflict"), "theirs"))
	f.awaitResource(1000, "conflict")
}

func TestAStatusNeverLandsOnANewerGeneration(t *testing.T) {
	f, client := newFixture(t), inMemoryExecutor(t)
	f.planner.Kill()
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate+", dryRun: true")
	rule := f.Policies(v1alpha1.KindReadinessRule).Get("network")
	write := func(closed int) *pb.ApplyResponse {
		return testenv.ApplyActions(t, client, &pb.Action{Kind: &pb.Action_Status{Status: &pb.StatusAction{
			Policy: reconcile.PolicyRef(v1alpha1.KindReadinessRule, rule), StatusJson: fmt.Sprintf(`{"observedGeneration":1,"closedNodes":%d}`, closed),
		}}})[0]
	}
	f.Kubectl("label", "readinessrule", "network", "same=generation")
	require.Equal(t, pb.Outcome_OUTCOME_APPLIED, write(1).GetOutcome())
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "network", netGate)
	require.Equal(t, "the policy is now at generation 2", write(2).GetMessage())
	require.Equal(t, "1", f.Kubectl("get", "readinessrule", "network", "-o", "jsonpath={.status.closedNodes}"))
}

func TestABatchHoldsAThousandActions(t *testing.T) {
	client := inMemoryExecutor(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "u", ResourceVersion: "1"}}
	refused := []*pb.Action{actionOn(node, setting(pb.Field_FIELD_RESOURCE, "cpu", "1"))}
	require.Equal(t, pb.Outcome_OUTCOME_REFUSED, testenv.ApplyActions(t, client, slices.Repeat(refused, 1000)...)[999].GetOutcome())

	stream, err := client.Apply(t.Context(), &pb.ApplyRequest{Actions: slices.Repeat(refused, 1001)})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	require.ErrorContains(t, err, "no more than 1000")
}
