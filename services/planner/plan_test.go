package planner

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/examples"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// stillCluster is an API server in which nothing ever changes. Collections that it does not list are empty.
type stillCluster map[string]string

var smallCluster = stillCluster{
	"v1": `{"kind": "APIResourceList", "resources": [{"name": "persistentvolumes", "kind": "PersistentVolume"}]}`,
	"nodes": `{"apiVersion": "v1", "kind": "NodeList", "items": [
		{"metadata": {"name": "a", "uid": "a", "labels": {"kubernetes.io/hostname": "a"}}}, {"metadata": {"name": "b", "uid": "b"}}]}`,
	"pods": `{"apiVersion": "v1", "kind": "PodList"}`,
	"persistentvolumes": `{"apiVersion": "v1", "kind": "PersistentVolumeList", "items": [{"metadata": {"name": "v", "uid": "v"}, "spec": {"local": {},
		"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]}]}]}}}}]}`,
	"labelrules": `{"apiVersion": "nodemuster.io/v1alpha1", "kind": "LabelRuleList", "items": [
		{"metadata": {"name": "saved", "uid": "s"}, "spec": {"labels": [{"key": "example.com/saved", "value": "true"}]}}]}`,
}

func (c stillCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		panic("a plan made the request " + request.Method + " " + request.URL.Path)
	}
	text, listed := c[path.Base(request.URL.Path)]
	if !listed {
		text = `{"apiVersion": "v1", "kind": "List", "items": []}`
	}
	body := io.NopCloser(strings.NewReader(text))
	if request.URL.Query().Has("watch") {
		events, end := io.Pipe()
		context.AfterFunc(request.Context(), func() { _ = end.Close() })
		body = events
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

// startPlanner runs a whole planner on smallCluster, where the node "a" has reported a GPU and a NIC.
func startPlanner(tb testing.TB) pb.PlannerServiceClient {
	p, err := New(Config{
		Cluster: &rest.Config{Host: "http://fake.invalid", Transport: smallCluster, QPS: -1}, Namespace: "default",
		Allowed: ownership.DefaultAllowedDomains(), Concurrency: 1, Metrics: prometheus.NewRegistry(),
	})
	require.NoError(tb, err)
	warm := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(tb, p.Run(tb.Context(), func() { close(warm) })) })
	tb.Cleanup(running.Wait)
	<-warm
	conn := rpctest.Serve(tb, p.Register)
	require.NoError(tb, send(tb.Context(), conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: gpuAndNIC()}))
	return pb.NewPlannerServiceClient(conn)
}

// pad gives a message an unknown field of so many bytes.
func pad(message proto.Message, bytes int) {
	message.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 1000, protowire.BytesType), make([]byte, bytes)))
}

func TestAPlanTakes32MiB(t *testing.T) {
	client := startPlanner(t)
	sized := func(bytes int) *pb.PlanRequest {
		const framing = 6
		request := &pb.PlanRequest{}
		pad(request, bytes-framing)
		return request
	}
	plan, err := client.Plan(t.Context(), sized(32<<20))
	require.NoError(t, err)
	require.EqualValues(t, 2, plan.GetNodes().GetTotal())
	_, err = client.Plan(t.Context(), sized(32<<20+1))
	require.EqualError(t, err, "rpc error: code = InvalidArgument desc = encoded, the policies come to 33554433 bytes, which is over the limit of 32 MiB")
}

// valuesIn returns a value and all that are within it.
func valuesIn(value *structpb.Value) []*structpb.Value {
	values, fields := []*structpb.Value{value}, value.GetStructValue().GetFields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		values = append(values, valuesIn(fields[name])...)
	}
	for _, item := range value.GetListValue().GetValues() {
		values = append(values, valuesIn(item)...)
	}
	return values
}

// FuzzPlan puts any JSON, or else any text, in any one place of an example. It wants the policy
// refused by name, or else the same plan each time, which leaves no trace in the next.
func FuzzPlan(f *testing.F) {
	var policies []*structpb.Value
	for _, example := range examples.Policies(f, "../../deploy/examples") {
		policies = append(policies, structpb.NewStructValue(example))
	}
	for i, example := range policies {
		for place := range valuesIn(example) {
			odd := []string{"null", "true", "-1", "1e30", `""`, `"true"`, "[null]", "{}", "a.com/b", "size(gpus) > 0", "5m"}
			f.Add(uint(i), uint(place), odd[(i+place)%len(odd)], place%2 == 0)
		}
	}
	client := startPlanner(f)
	before, err := client.Plan(f.Context(), &pb.PlanRequest{})
	require.NoError(f, err)
	require.EqualValues(f, 2, before.GetNodes().GetChanging())

	f.Fuzz(func(t *testing.T, example, place uint, text string, prune bool) {
		given, changed := proto.CloneOf(policies[example%uint(len(policies))]), &structpb.Value{}
		if protojson.Unmarshal([]byte(text), changed) != nil {
			changed = structpb.NewStringValue(strings.ToValidUTF8(text, ""))
		}
		values := valuesIn(given)
		values[place%uint(len(values))].Kind = changed.GetKind()
		request := &pb.PlanRequest{Policies: []*structpb.Struct{given.GetStructValue()}, Prune: prune}
		plan, err := client.Plan(t.Context(), request)
		if err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err), err)
			require.ErrorContains(t, err, "policies[0]: ")
		} else {
			require.EqualValues(t, 2, plan.GetNodes().GetTotal())
		}
		again, againErr := client.Plan(t.Context(), request)
		require.Equal(t, fmt.Sprint(err), fmt.Sprint(againErr))
		require.True(t, proto.Equal(plan, again), "%v, and then %v", plan, again)

		after, err := client.Plan(t.Context(), &pb.PlanRequest{})
		require.NoError(t, err)
		require.True(t, proto.Equal(before, after), "%v, and then %v", before, after)
	})
}
