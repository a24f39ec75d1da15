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

// ReportInventory is a stream even for one report, so that a caller is checked
// before its message is decoded, and a fleet that waits on reviews holds no memory.
func (s inventoryServer) ReportInventory(stream grpc.ClientStreamingServer[pb.ReportInventoryRequest, pb.ReportInventoryResponse]) error {
	own, authenticated := rpc.CallerNode(stream.Context())
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.ReportInventoryResponse{})
		}
		if err != nil {
			return err
		}
		if authenticated && request.GetNodeName() != own {
			return status.Errorf(codes.PermissionDenied, "this caller reports for node %q, not %q", own, request.GetNodeName())
		}
		reported, err := machineOf(request.GetInventory())
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		s.fleet.Report(request.GetNodeName(), reported, rpc.Connection(stream.Context()))
	}
}

func machineOf(inventory *pb.Inventory) (*machine.Machine, error) {
	switch {
	case inventory == nil:
		return nil, errors.New("the report has no inventory")
	case proto.Size(inventory) > maxReportBytes:
		return nil, errors.New("the report is over the limit of 4 MiB")
	default:
		return machine.New(inventory)
	}
}
