package executor

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// wary is an API server on which everything is the same Node. It fails the test on a write that no caller may cause.
type wary struct{ t *testing.T }

func (w wary) RoundTrip(request *http.Request) (*http.Response, error) {
	if path := request.URL.Path; strings.HasPrefix(path, "/api/v1/nodes") && request.Method != http.MethodGet {
		assert.Equal(w.t, http.MethodPatch, request.Method, path)
		var patch kube.NodePatch
		if err := json.NewDecoder(request.Body).Decode(&patch); !assert.NoError(w.t, err) {
			return nil, err
		}
		assert.NotEmpty(w.t, patch.Metadata.ResourceVersion)
		delete(patch.Metadata.Annotations, ownership.RecordAnnotation)
		for _, values := range []map[string]*string{patch.Metadata.Labels, patch.Metadata.Annotations, patch.Status.Capacity} {
			for key := range values {
				assert.NotRegexp(w.t, `^([^/]*\.)?(kubernetes|k8s|nodemuster)\.io/`, key)
			}
		}
		for name := range patch.Status.Capacity {
			assert.Contains(w.t, name, "/", "a native resource")
		}
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "u", "resourceVersion": "2"}}`)),
	}, nil
}

func applyWarily(t *testing.T, request *pb.ApplyRequest) (results []*pb.ApplyResponse, err error) {
	service, err := New(Config{Cluster: &rest.Config{Host: "http://fake.invalid", Transport: wary{t}, QPS: -1}, Concurrency: 2, Metrics: prometheus.NewRegistry()})
	require.NoError(t, err)
	conn := rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, service) })
	stream, err := pb.NewExecutorServiceClient(conn).Apply(t.Context(), request)
	require.NoError(t, err)
	for {
		result, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return results, nil
		} else if err != nil {
			return results, err
		}
		results = append(results, result)
	}
}

func nodeAction(field pb.Field, key string) *pb.Action {
	return &pb.Action{Kind: &pb.Action_Node{Node: &pb.NodeAction{
		Name: "a", Uid: "u", ResourceVersion: "1", Steps: []*pb.Step{{Changes: []*pb.Change{{Field: field, Key: key, To: new("1")}}}},
	}}}
}

// FuzzApply wants a batch refused whole, or each action answered once, with no panic and no reserved key written.
func FuzzApply(f *testing.F) {
	ref := &pb.ObjectRef{ApiVersion: "v1", Kind: "LabelRule", Name: "a", Uid: "u", ResourceVersion: "1"}
	for _, seed := range []*pb.Action{
		nodeAction(pb.Field_FIELD_LABEL, "example.com/a"), nodeAction(pb.Field_FIELD_ANNOTATION, "a.k8s.io/a"),
		nodeAction(pb.Field_FIELD_RESOURCE, "cpu"), nodeAction(pb.Field_FIELD_TAINT, "example.com/a:NoExecute"),
		{Kind: &pb.Action_Status{Status: &pb.StatusAction{Policy: ref, StatusJson: "{}"}}},
		{Kind: &pb.Action_Event{Event: &pb.EventAction{Object: ref, Reason: "Why"}}},
		{Kind: &pb.Action_Cleanup{Cleanup: &pb.CleanupAction{Policy: ref, Target: ref, Resource: "nodes", Step: &pb.CleanupAction_Delete_{Delete: &pb.CleanupAction_Delete{}}}}},
		{Kind: &pb.Action_Cleanup{Cleanup: &pb.CleanupAction{Policy: ref, Target: ref, Resource: "pods", Step: &pb.CleanupAction_Record_{Record: &pb.CleanupAction_Record{}}}}},
		{Kind: &pb.Action_Attachment{Attachment: &pb.AttachmentAction{Namespace: "n", Name: "a", After: &pb.Attachment{Config: "{}"}, ReliesOn: []*pb.ObjectRef{ref}}}},
	} {
		encoded, err := proto.Marshal(&pb.ApplyRequest{Actions: []*pb.Action{seed}})
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		request := &pb.ApplyRequest{}
		if proto.Unmarshal(encoded, request) != nil {
			return
		}
		results, err := applyWarily(t, request)
		if err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err), err)
			require.Empty(t, results)
			return
		}
		require.Len(t, results, len(request.GetActions()))
		slices.SortFunc(results, func(a, b *pb.ApplyResponse) int { return int(a.GetIndex() - b.GetIndex()) })
		for i, result := range results {
			require.EqualValues(t, i, result.GetIndex())
			require.NotContains(t, result.GetMessage(), "internal error")
		}
	})
}
