package cleanup

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

func ref(object *unstructured.Unstructured) *pb.ObjectRef {
	return &pb.ObjectRef{
		ApiVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(),
		Uid: string(object.GetUID()), ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration(),
	}
}

// request is a delete of the target "a" that would be right, for a test to spoil.
type request struct {
	*fixture
	*pb.CleanupAction

	record ownership.Binding
}

func newRequest(f *fixture, fields string) *request {
	r := &request{fixture: f, CleanupAction: &pb.CleanupAction{
		Policy: ref(f.addPolicy(fields)), Target: ref(f.addBackend("a")), Resource: "backends", Step: &pb.CleanupAction_Delete_{Delete: &pb.CleanupAction_Delete{}},
	}}
	r.record = ownership.Binding{
		TargetUID: r.Target.GetUid(), Node: f.node("a"), NodeUID: "old", Hostname: f.hostname("a"), Machine: ownership.MachineID{SystemUUID: "machine-a"},
		Stale: ownership.StaleMark{Since: time.Now(), PolicyUID: r.Policy.GetUid()},
	}
	r.annotate(r.record.Encode())
	return r
}

func (r *request) annotate(record string) {
	r.Target = ref(r.backends.Patch("a", fmt.Sprintf("metadata: {annotations: {%s: %q}}", ownership.BindingPrefix+r.name, record)))
}

// addNodesOfOneImage adds Nodes that have new systemUUIDs, and the machineID that the record has.
func (r *request) addNodesOfOneImage(names ...string) {
	r.record.Machine.MachineID = r.name
	r.annotate(r.record.Encode())
	for _, name := range names {
		r.addNode(name, "another-"+name, "")
		r.nodes.Patch(r.node(name), "status: {nodeInfo: {machineID: "+r.name+"}}", "status")
	}
}

// bindByAnother gives the target the record of a second policy.
func (r *request) bindByAnother() *pb.ObjectRef {
	other := *r.fixture
	other.name += "-other"
	created := other.addPolicy("")
	r.t.Cleanup(func() { _ = r.policies.Client.Delete(context.Background(), other.name, metav1.DeleteOptions{}) })
	r.Target = ref(r.backends.Patch("a", fmt.Sprintf("metadata: {annotations: {%s: %q}}", ownership.BindingPrefix+other.name, r.record.Encode())))
	return ref(created)
}

func (r *request) reap(node string, phase corev1.PodPhase) {
	r.Step = &pb.CleanupAction_Reap_{Reap: &pb.CleanupAction_Reap{Pod: ref(r.addPod("worker", "a", node, phase, "")), Node: r.node(node)}}
}

// The executor's own checks, against a planner that is wrong.
func testExecutor(t *testing.T, c *testenv.Cluster) {
	proxy := newExecutorProxy(t, c)
	client := pb.NewExecutorServiceClient(rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, proxy.Executor) }))
	aim := func(apiVersion, kind, resource string) func(*request) {
		return func(r *request) {
			r.Target.ApiVersion, r.Target.Kind, r.Target.Namespace, r.Resource = apiVersion, kind, "", resource
		}
	}
	write := func(r *request) {
		r.record.Provider = "aws"
		r.Step = &pb.CleanupAction_Record_{Record: &pb.CleanupAction_Record{Binding: r.record.Encode(), Stale: true}}
	}

	for name, test := range map[string]struct {
		policy string
		spoil  func(*request)
		want   string
	}{
		"nothing is wrong":          {"", func(*request) {}, "APPLIED"},
		"a Node":                    {"", aim("v1", "Node", "nodes"), "REFUSED: Nodes are never cleaned up"},
		"a Node called a Backend":   {"", aim("v1", "Backend", "nodes"), "REFUSED: Nodes are never cleaned up"},
		"a Namespace":               {"", aim("v1", "Namespace", "namespaces"), "REFUSED: Namespaces are never cleaned up"},
		"a CRD":                     {"", aim("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"), "REFUSED: CustomResourceDefinitions are never"},
		"no UID":                    {"", func(r *request) { r.Target.Uid = "" }, "REFUSED: cleanup needs the target's UID and version"},
		"a policy for another kind": {"target: {kind: Other}", func(*request) {}, "REFUSED: the policy does not name the kind Backend.example.com"},
		"a dry run":                 {"dryRun: true", func(*request) {}, "REFUSED: the policy is a dry run"},
		"a dry run's record":        {"dryRun: true", write, "REFUSED: the policy is a dry run"},
		"a disabled policy":         {"mode: Disabled", func(*request) {}, "REFUSED: the policy is disabled"},
		"a deleted policy":          {"", func(r *request) { r.policies.Delete(r.name) }, "STALE: the policy no longer exists"},
		"a deleted policy's mark":   {"", func(r *request) { write(r); r.policies.Delete(r.name) }, "STALE: the policy no longer exists"},
		"a re-created policy":       {"", func(r *request) { r.policies.Delete(r.name); r.addPolicy("") }, "STALE: the policy no longer exists"},
		"a changed target":          {"", func(r *request) { r.backends.Patch("a", "spec: {nodeName: b}") }, "STALE: the target has changed"},
		"a changed target's record": {"", func(r *request) { write(r); r.backends.Patch("a", "spec: {nodeName: b}") }, "STALE: the target has changed"},
		"no record": {"", func(r *request) {
			r.Target = ref(r.backends.Patch("a", "metadata: {annotations: null}"))
		}, "REFUSED: the target was never bound"},
		"a damaged record": {"", func(r *request) { r.annotate("{") }, "REFUSED: cannot use the target's record: it is damaged"},
		"a newer record":   {"", func(r *request) { r.annotate(`{"v":2}`) }, "REFUSED: cannot use the target's record: a newer release"},
		"a copied record":  {"", func(r *request) { r.record.TargetUID = "other"; r.annotate(r.record.Encode()) }, "REFUSED: the target's record was copied"},
		"no mark":          {"", func(r *request) { r.record.Stale = ownership.StaleMark{}; r.annotate(r.record.Encode()) }, "REFUSED: this policy has not marked"},

		"another machine":              {"", func(r *request) { r.addNode("a", "another", "") }, "STALE: node"},
		"another machine, opted in":    {"deleteIfReplaced: true", func(r *request) { r.addNode("a", "another", "") }, "APPLIED"},
		"an unknown machine, opted in": {"deleteIfReplaced: true", func(r *request) { r.addNode("a", "", "") }, "STALE: node"},
		"a new mainboard, opted in":    {"deleteIfReplaced: true", func(r *request) { r.addNodesOfOneImage("a") }, "STALE: node"},
		"a clone, opted in":            {"deleteIfReplaced: true", func(r *request) { r.addNodesOfOneImage("a", "b") }, "APPLIED"},
		"another policy's record":      {"", func(r *request) { r.bindByAnother() }, "STALE: CleanupPolicy"},
		"another policy that agrees":   {"", func(r *request) { r.GetDelete().AgreedPolicies = []*pb.ObjectRef{r.bindByAnother()} }, "APPLIED"},
		"a deleted policy's record":    {"", func(r *request) { r.policies.Delete(r.bindByAnother().GetName()) }, "APPLIED"},
		"another policy that was edited since": {"", func(r *request) {
			other := r.bindByAnother()
			r.GetDelete().AgreedPolicies = []*pb.ObjectRef{other}
			r.policies.Patch(other.GetName(), "spec: {gracePeriod: 720h}")
		}, "STALE: CleanupPolicy"},
		"a 404 that is not the API's":   {"", func(r *request) { proxy.faults.Store(r.node("a"), http.StatusNotFound) }, "FAILED: checking the node"},
		"a node that may not be read":   {"", func(r *request) { proxy.faults.Store(r.node("a"), http.StatusForbidden) }, "REFUSED: checking the node"},
		"hostnames that cannot be read": {byHostname, func(r *request) { proxy.faults.Store(r.hostname("a"), http.StatusBadGateway) }, "FAILED: checking the node"},

		"a running pod":          {"", func(r *request) { r.reap("a", corev1.PodRunning) }, "STALE: the pod is neither finished nor Terminating"},
		"a pod on another node":  {"", func(r *request) { r.reap("b", corev1.PodFailed) }, "STALE: the target is bound to node"},
		"a pod on a live node":   {"", func(r *request) { r.reap("a", corev1.PodFailed); r.addNode("a", "", "") }, "STALE: node"},
		"another's pod":          {"", func(r *request) { r.reap("a", corev1.PodFailed); r.Target.Uid = "other" }, "STALE: the target does not own the pod"},
		"a misnamed owner's pod": {"", func(r *request) { r.reap("a", corev1.PodFailed); r.Target.Name = "other" }, "STALE: the target does not own the pod"},
		"a pod that was reaped already": {"", func(r *request) {
			r.reap("a", corev1.PodFailed)
			r.pods.Patch("worker", "metadata: {finalizers: ["+theirs+"]}")
			r.pods.Delete("worker")
		}, "UNCHANGED"},
		"a dry run's pod": {"dryRun: true", func(r *request) { r.reap("a", corev1.PodFailed) }, "REFUSED: the policy is a dry run"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRequest(newFixture(t, c), test.policy)
			test.spoil(r)
			before := r.backends.Get("a")
			result := testenv.ApplyActions(t, client, &pb.Action{Kind: &pb.Action_Cleanup{Cleanup: r.CleanupAction}})[0]
			require.Contains(t, outcome(result), test.want)

			if test.want == "APPLIED" {
				r.backends.AwaitGone("a")
				return
			}
			assert.Equal(t, before, r.backends.Get("a"))
			if r.GetReap() != nil && test.want != "UNCHANGED" {
				r.assertAlive(r.pods, "worker")
			}
		})
	}
}
