package planner

import (
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/fleet"
	"github.com/nodemuster/nodemuster/services/planner/machine"
	"github.com/nodemuster/nodemuster/services/rpc"
)

const maxReportBytes = 4 << 20

type inventoryServer struct {
	pb.UnimplementedInventoryServiceServer

	fleet *fleet.Fleet
}

func (s inventoryServer) ReportInventory(stream grpc.ClientStreamingServer[pb.ReportInventoryRequest, pb.ReportInventoryResponse]) error {
	var (
		probe fleet.Probe
		last  *machine.Machine
	)
	name, authenticated := rpc.CallerNode(stream.Context())
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.ReportInventoryResponse{})
		}
		if err != nil {
			return err
		}
		first := last == nil
		if first && !authenticated {
			name = request.GetNodeName()
		}
		if request.GetNodeName() != name {
			return status.Errorf(codes.PermissionDenied, "this caller reports for node %q, not %q", name, request.GetNodeName())
		}
		if last, err = reported(request.GetInventory(), last); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if first {
			probe = s.fleet.Connect(name)
			defer probe.Close()
		}
		probe.Report(last)
	}
}

// reported returns the machine that a message vouches for: for a heartbeat, the stream's last.
func reported(inventory *pb.Inventory, last *machine.Machine) (*machine.Machine, error) {
	switch {
	case inventory == nil && last == nil:
		return nil, errors.New("a stream must start with an inventory, not a heartbeat")
	case inventory == nil:
		return last, nil
	case proto.Size(inventory) > maxReportBytes:
		return nil, errors.New("the report is over the limit of 4 MiB")
	default:
		return machine.New(inventory)
	}
}
