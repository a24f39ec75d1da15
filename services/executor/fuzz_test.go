package executor

import (
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

const (
	label      = pb.Field_FIELD_LABEL
	annotation = pb.Field_FIELD_ANNOTATION
	capacity   = pb.Field_FIELD_RESOURCE
	taint      = pb.Field_FIELD_TAINT
)

// applyTo sends a batch to an executor that writes to the server, and to the account if there is one. It returns the
// results in the order of the actions.
func applyTo(t *testing.T, server *fakeAPIServer, account *ec2fake.Fake, request *pb.ApplyRequest) (results []*pb.ApplyResponse, err error) {
	// With one action at a time, the actions reach the Node in their order.
	config := Config{Cluster: &rest.Config{Host: "http://fake.invalid", Transport: server, QPS: -1}, Concurrency: 1, Metrics: prometheus.NewRegistry()}
	if account != nil {
		config.AWS = new(account.AWSConfig())
	}
	service, err := New(config)
	require.NoError(t, err)
	conn := rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, service) })
	stream, err := pb.NewExecutorServiceClient(conn).Apply(t.Context(), request)
	require.NoError(t, err)
	for {
		result, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			slices.SortFunc(results, func(a, b *pb.ApplyResponse) int { return int(a.GetIndex() - b.GetIndex()) })
			return results, nil
		} else if err != nil {
			return results, err
		}
		results = append(results, result)
	}
}

func set(field pb.Field, key string) *pb.Change {
	return &pb.Change{Field: field, Key: key, To: new("1")}
}

func remove(field pb.Field, key string) *pb.Change {
	return &pb.Change{Field: field, Key: key, From: new("0")}
}

// nodeAction makes each change a step of its own. The starting Node is at version 2, and had no taints at version 1.
func nodeAction(version string, changes ...*pb.Change) *pb.Action {
	action := &pb.NodeAction{Name: "a", Uid: "u", ResourceVersion: version}
	for _, change := range changes {
		action.Steps = append(action.Steps, &pb.Step{Changes: []*pb.Change{change}})
	}
	return &pb.Action{Kind: &pb.Action_Node{Node: action}}
}

func seeds() [][]*pb.Action {
	ref := &pb.ObjectRef{ApiVersion: "v1", Kind: "LabelRule", Name: "a", Uid: "u", ResourceVersion: "1"}
	_, instance := newAccount()
	work := &pb.EniAction{ProviderId: instance.ProviderID(), Policy: "a", Count: 2}
	batches := [][]*pb.Action{
		{eniAction(work), sweepAction(instance, work)},
		{eniAction(&pb.EniAction{ProviderId: instance.ProviderID(), Policy: "*", Count: -1, SubnetId: "subnet-0", SecurityGroupIds: []string{"sg-0"}, DryRun: true})},
		{{Kind: &pb.Action_Status{Status: &pb.StatusAction{Policy: ref, StatusJson: "{}"}}}},
		{{Kind: &pb.Action_Event{Event: &pb.EventAction{Object: ref, Reason: "Why"}}}},
		{{Kind: &pb.Action_Cleanup{Cleanup: &pb.CleanupAction{Policy: ref, Target: ref, Resource: "nodes", Step: &pb.CleanupAction_Delete_{Delete: &pb.CleanupAction_Delete{}}}}}},
		{{Kind: &pb.Action_Cleanup{Cleanup: &pb.CleanupAction{Policy: ref, Target: ref, Resource: "pods", Step: &pb.CleanupAction_Record_{Record: &pb.CleanupAction_Record{}}}}}},
		{{Kind: &pb.Action_Attachment{Attachment: &pb.AttachmentAction{Namespace: "n", Name: "a", After: &pb.Attachment{Config: "{}"}, ReliesOn: []*pb.ObjectRef{ref}}}}},
		{nodeAction("2", set(taint, "example.com/a:NoSchedule")), nodeAction("2", set(taint, "example.com/b:NoSchedule"))},
	}
	for _, changes := range [][]*pb.Change{
		{set(label, "example.com/a"), remove(label, "example.com/old")},
		{set(taint, "example.com/a:NoExecute"), set(capacity, "example.com/a"), remove(taint, "example.com/old:NoSchedule")},
		{set(annotation, ownership.RecordAnnotation), remove(capacity, "example.com/old")},
		{set(annotation, "a.k8s.io/a")},
		{remove(label, "kubernetes.io/os")},
		{remove(annotation, "override.nodemuster.io/gate")},
		{set(capacity, "cpu")},
		{set(taint, "example.com/a")},
		{set(taint, corev1.TaintNodeUnreachable+":NoExecute")},
		{remove(taint, corev1.TaintNodeNotReady+":NoSchedule")},
	} {
		batches = append(batches, []*pb.Action{nodeAction("2", changes...)}, []*pb.Action{nodeAction("1", changes...)})
	}
	return batches
}

// FuzzApply checks that a batch is refused whole or each action is answered once, and that the Node
// ends up as the answers say. No reserved key may change, nor a key that no action names, nor an ENI of another's.
func FuzzApply(f *testing.F) {
	for _, actions := range seeds() {
		encoded, err := proto.Marshal(&pb.ApplyRequest{Actions: actions})
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		request := &pb.ApplyRequest{}
		if proto.Unmarshal(encoded, request) != nil {
			return
		}
		server := &fakeAPIServer{node: startingNode()}
		// The API requires an action's taints to be those of the version that it names, and the executor
		// takes the caller's word for that. So the fuzzer chooses only whether the version is the starting one.
		for _, action := range request.GetActions() {
			if node := action.GetNode(); node.GetResourceVersion() == server.node.ResourceVersion {
				node.Taints = kube.TaintsToProto(server.node.Spec.Taints)
			} else if node.GetResourceVersion() != "" {
				node.ResourceVersion = "1"
			}
		}
		account, _ := newAccount()
		primary := account.Interfaces()[0]
		var results []*pb.ApplyResponse
		var err error
		synctest.Test(t, func(t *testing.T) { results, err = applyTo(t, server, account, request) })
		require.Equal(t, primary, account.Interfaces()[0])
		require.Empty(t, server.forbidden)
		if err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err), err)
			require.Empty(t, results)
			require.Equal(t, startingNode(), server.node)
			return
		}
		require.Len(t, results, len(request.GetActions()))
		for i, result := range results {
			require.EqualValues(t, i, result.GetIndex())
			require.NotContains(t, result.GetMessage(), "internal error")
		}
		checkNode(t, server.node, request.GetActions(), results)
	})
}

func checkNode(t *testing.T, node *corev1.Node, actions []*pb.Action, results []*pb.ApplyResponse) {
	want, got := valuesOf(startingNode()), valuesOf(node)
	assert.Equal(t, reservedAmong(want), reservedAmong(got))
	assert.Equal(t, node.Status.Capacity, node.Status.Allocatable)

	// An action that did not succeed may have stopped after any of its steps, so its keys may have either value.
	uncertain := map[ownership.Key]bool{}
	for i, action := range actions {
		for _, step := range action.GetNode().GetSteps() {
			for _, change := range step.GetChanges() {
				key := ownership.Key{Field: change.GetField(), Name: change.GetKey()}
				uncertain[key] = results[i].GetOutcome() != pb.Outcome_OUTCOME_APPLIED && results[i].GetOutcome() != pb.Outcome_OUTCOME_UNCHANGED
				if want[key] = change.GetTo(); change.To == nil {
					delete(want, key)
				}
			}
		}
	}
	isUncertain := func(key ownership.Key, _ string) bool { return uncertain[key] }
	maps.DeleteFunc(want, isUncertain)
	maps.DeleteFunc(got, isUncertain)
	assert.Equal(t, want, got)
}

// valuesOf lists a Node's labels, annotations, resources and taints.
func valuesOf(node *corev1.Node) map[ownership.Key]string {
	values := map[ownership.Key]string{}
	for name, value := range node.Labels {
		values[ownership.Key{Field: label, Name: name}] = value
	}
	for name, value := range node.Annotations {
		values[ownership.Key{Field: annotation, Name: name}] = value
	}
	for name, quantity := range node.Status.Capacity {
		values[ownership.Key{Field: capacity, Name: string(name)}] = strconv.FormatInt(quantity.Value(), 10)
	}
	// A taint that is listed twice shows up as a doubled value.
	for _, t := range node.Spec.Taints {
		values[ownership.Key{Field: taint, Name: t.Key + ":" + string(t.Effect)}] += t.Value
	}
	return values
}

var reservedDomain = regexp.MustCompile(`^([^/]*\.)?(kubernetes|k8s|nodemuster)\.io/`)

func reservedAmong(values map[ownership.Key]string) map[ownership.Key]string {
	reserved := maps.Clone(values)
	delete(reserved, ownership.Key{Field: annotation, Name: ownership.RecordAnnotation})
	maps.DeleteFunc(reserved, func(key ownership.Key, _ string) bool {
		native := key.Field == capacity && !strings.Contains(key.Name, "/")
		return !native && !reservedDomain.MatchString(key.Name)
	})
	return reserved
}

// The fuzzer accepts any outcome that matches the Node, so this makes sure that actions do succeed on the fake.
func TestAnActionOnAnOldVersionKeepsTheTaintsAddedSince(t *testing.T) {
	server := &fakeAPIServer{node: startingNode()}
	action := nodeAction("1", set(taint, "example.com/a:NoSchedule"), set(capacity, "example.com/a"), remove(taint, "example.com/old:NoExecute"))
	results, err := applyTo(t, server, nil, &pb.ApplyRequest{Actions: []*pb.Action{action}})
	require.NoError(t, err)
	assert.Equal(t, pb.Outcome_OUTCOME_APPLIED, results[0].GetOutcome(), results[0].GetMessage())
	assert.Equal(t, "5", results[0].GetResourceVersion())
	assert.Equal(t, append(startingNode().Spec.Taints[:2], corev1.Taint{Key: "example.com/a", Value: "1", Effect: "NoSchedule"}), server.node.Spec.Taints)
}
