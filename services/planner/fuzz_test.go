package planner

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func gpuAndNIC() *pb.Inventory {
	nic := &pb.Nic{Interfaces: []*pb.Interface{{Name: "ib0", Mac: "00", Addresses: []string{"192.0.2.1/24"}}}, RdmaPorts: []*pb.RdmaPort{{Device: "mlx5_0", Port: 1}}}
	return &pb.Inventory{Complete: true, Devices: []*pb.Device{
		{PciAddress: "0000:01:00.0", VendorId: "10de", DeviceId: "2330", PciClass: "0302", Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}},
		{PciAddress: "0000:02:00.0", VendorId: "15b3", PciClass: "0207", NumaNode: new(int32(1)), Kind: &pb.Device_Nic{Nic: nic}},
	}}
}

// FuzzReportInventory wants a report refused with its cause, or else kept whole and fit to plan on.
func FuzzReportInventory(f *testing.F) {
	rebooted := gpuAndNIC()
	rebooted.BootId, rebooted.BootTime, rebooted.Devices[0].Responding = "b", timestamppb.Now(), new(false)
	for _, seed := range []*pb.Inventory{inventoryOf(2), rebooted} {
		encoded, err := proto.Marshal(&pb.ReportInventoryRequest{NodeName: "a", Inventory: seed})
		require.NoError(f, err)
		f.Add(encoded)
	}
	pool := &v1alpha1.DevicePool{Spec: v1alpha1.DevicePoolSpec{Select: "true", Annotation: "example.com/devices"}}
	gate := &v1alpha1.ReadinessRule{Spec: v1alpha1.ReadinessRuleSpec{
		Checks: []v1alpha1.Check{{Name: "whole", Expression: "size(missing) == 0"}}, Taint: v1alpha1.Taint{Key: "example.com/gate", Effect: "NoSchedule"},
	}}
	rules := node.NewRules([]*node.Rule{node.CompileDevicePool(pool, nil), node.CompileReadinessRule(gate, nil)}, node.Options{})

	f.Fuzz(func(t *testing.T, encoded []byte) {
		// Bytes that are no message at all end the call before any code of ours runs.
		raw, request := &emptypb.Empty{}, &pb.ReportInventoryRequest{}
		if proto.Unmarshal(encoded, raw) != nil {
			return
		}
		nodes, conn := oneNode(t)
		err := send(t.Context(), conn, raw)
		nodes.SetRules(rules)
		view, decision := nodes.Explain("a")
		if err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err), err)
			require.Nil(t, view.Machine)
			return
		}
		require.NoError(t, proto.Unmarshal(encoded, request))
		if request.GetNodeName() != "a" {
			require.Nil(t, view.Machine)
			return
		}
		kept := view.Machine.Inventory()
		require.Len(t, kept.GetDevices(), len(request.GetInventory().GetDevices()))
		_, err = protojson.Marshal(kept)
		require.NoError(t, err)
		for _, step := range decision.Action().GetSteps() {
			_, err := proto.Marshal(step)
			require.NoError(t, err)
			for _, change := range step.GetChanges() {
				if change.GetKey() == ownership.RecordAnnotation {
					_, err := ownership.ParseRecord(change.GetTo())
					require.NoError(t, err)
				}
			}
		}
	})
}
