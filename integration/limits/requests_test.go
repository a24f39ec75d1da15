package limits

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func (f fixture) testTypeSize(t *testing.T) {
	nested := func(levels int) string { return "size([1]" + strings.Repeat(".map(x, [x])", levels-1) + ") == 1" }
	_, err := pb.NewPlannerServiceClient(f.Dial(f.planner)).FindNodes(t.Context(), &pb.FindNodesRequest{Where: nested(10)})
	require.NoError(t, err)
	_, err = f.muster(t, "", "find", "--where", nested(11))
	require.ErrorContains(t, err, "nested too deeply; the limit is 10")

	f.Apply(testenv.Manifest(v1alpha1.KindLabelRule, "nested", fmt.Sprintf("dryRun: true, when: %q, labels: [{key: example.com/nested, value: v}]", nested(60))))
	testenv.Eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `LabelRule/nested.*nested too deeply`, f.planner.Log())
	})
}

func (f fixture) testInterfaces(t *testing.T) {
	report := func(interfaces int) error {
		nic := &pb.Nic{Interfaces: slices.Repeat([]*pb.Interface{{}}, interfaces)}
		call, err := pb.NewInventoryServiceClient(f.Dial(f.planner)).ReportInventory(t.Context())
		require.NoError(t, err)
		require.NoError(t, call.Send(&pb.ReportInventoryRequest{NodeName: "b", Inventory: &pb.Inventory{
			Devices: []*pb.Device{{PciAddress: "0000:00:00.0", Kind: &pb.Device_Nic{Nic: nic}}},
		}}))
		_, err = call.CloseAndRecv()
		return err
	}
	require.NoError(t, report(1024))
	for _, interfaces := range []int{1025, 2_000_000} {
		require.ErrorContains(t, report(interfaces), "inventory.devices[0].nic.interfaces: must contain no more than 1024 items")
	}
}

func (f fixture) testPolicies(t *testing.T) {
	var policies []*structpb.Struct
	for i := range 2000 {
		policy, err := structpb.NewStruct(map[string]any{
			"apiVersion": v1alpha1.GroupVersion.String(), "kind": "LabelRule", "metadata": map[string]any{"name": fmt.Sprint("r", i)},
			"spec": map[string]any{"labels": []any{map[string]any{"key": "example.com/k", "value": "v"}}},
		})
		require.NoError(t, err)
		policies = append(policies, policy)
	}
	client := pb.NewPlannerServiceClient(f.Dial(f.planner))
	plan, err := client.Plan(t.Context(), &pb.PlanRequest{Policies: policies})
	require.NoError(t, err)
	require.EqualValues(t, 1, plan.GetNodes().GetChanging())
	_, err = client.Plan(t.Context(), &pb.PlanRequest{Policies: slices.Repeat(policies, 50)})
	require.ErrorContains(t, err, "policies: must contain no more than 2000 items")
}

func (f fixture) testWatchers(t *testing.T) {
	client, refused := pb.NewPlannerServiceClient(f.Dial(f.planner)), 0
	for range 900 {
		watch, err := client.WatchNodes(t.Context(), &pb.WatchNodesRequest{})
		require.NoError(t, err)
		if _, err := watch.Recv(); err != nil {
			require.Equal(t, status.Error(codes.ResourceExhausted, "the planner has 256 watchers, which is the limit").Error(), err.Error())
			refused++
		}
	}
	require.Equal(t, 900-256, refused)
}
