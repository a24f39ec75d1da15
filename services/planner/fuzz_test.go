package planner

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/policy"
)

// FuzzReportInventory wants a report refused with its cause, or else kept whole and fit to plan on.
func FuzzReportInventory(f *testing.F) {
	nic := &pb.Nic{Interfaces: []*pb.Interface{{Name: "ib0", Mac: "00", Addresses: []string{"192.0.2.1/24"}}}, RdmaPorts: []*pb.RdmaPort{{Device: "mlx5_0", Port: 1}}}
	for _, seed := range []*pb.Inventory{inventoryOf(2), {Complete: true, BootId: "b", BootTime: timestamppb.Now(), Devices: []*pb.Device{
		{PciAddress: "0000:01:00.0", VendorId: "10de", DeviceId: "2330", Responding: new(false), Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}},
		{PciAddress: "0000:02:00.0", VendorId: "15b3", NumaNode: new(int32(1)), Kind: &pb.Device_Nic{Nic: nic}},
	}}} {
		encoded, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(encoded)
	}
	pool := &policy.DevicePool{Spec: policy.DevicePoolSpec{Select: "true", Annotation: "example.com/devices"}}
	gate := &policy.ReadinessRule{Spec: policy.ReadinessRuleSpec{
		Checks: []policy.Check{{Name: "whole", Expression: "size(missing) == 0"}}, Taint: policy.Taint{Key: "example.com/gate", Effect: "NoSchedule"},
	}}
	rules := decide.NewRules([]*decide.Rule{decide.CompileDevicePool(pool, nil), decide.CompileReadinessRule(gate, nil)}, decide.Options{})

	f.Fuzz(func(t *testing.T, encoded []byte) {
		inventory := &pb.Inventory{}
		if proto.Unmarshal(encoded, inventory) != nil {
			return
		}
		nodes, conn := oneNode(t)
		err := report(t, conn, inventory)
		nodes.SetRules(rules)
		view, decision := nodes.Explain("a")
		if err != nil {
			require.Equal(t, codes.InvalidArgument, status.Code(err), err)
			require.Nil(t, view.Machine)
			return
		}
		require.Len(t, view.Machine.Inventory().GetDevices(), len(inventory.GetDevices()))
		for _, step := range decision.Action().GetSteps() {
			_, err := proto.Marshal(step)
			require.NoError(t, err)
			for _, change := range step.GetChanges() {
				if change.GetKey() == policy.RecordAnnotation {
					_, err := record.Parse(change.GetTo())
					require.NoError(t, err)
				}
			}
		}
	})
}
