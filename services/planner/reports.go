package planner

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/validation"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
)

const maxReportBytes = 4 << 20

type inventoryServer struct {
	pb.UnimplementedInventoryServiceServer

	reports *inventory.Store
}

// ReportInventory implements InventoryService. It receives each report as raw bytes and checks their size first,
// because a decoded report can be a hundred times as large.
func (s inventoryServer) ReportInventory(stream grpc.ClientStreamingServer[pb.ReportInventoryRequest, pb.ReportInventoryResponse]) error {
	own, authenticated := rpc.CallerNode(stream.Context())
	connection := rpc.ConnectionOf(stream.Context())
	session := inventory.Session{Order: connection.Number, Ended: connection.Closed}
	for {
		var encoded emptypb.Empty
		if err := stream.RecvMsg(&encoded); errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.ReportInventoryResponse{})
		} else if err != nil {
			return err
		}
		node, reported, err := decodeReport(encoded.ProtoReflect().GetUnknown())
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if authenticated && node != own {
			return status.Errorf(codes.PermissionDenied, "this caller reports for node %q, not %q", own, node)
		}
		if err := s.reports.Report(stream.Context(), node, reported, session); err != nil {
			return status.FromContextError(err).Err()
		}
	}
}

func decodeReport(encoded []byte) (node string, reported *machine.Machine, err error) {
	if len(encoded) > maxReportBytes {
		return "", nil, fmt.Errorf("the report is %d bytes, which is over the limit of %d MiB", len(encoded), maxReportBytes>>20)
	}
	var request pb.ReportInventoryRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return "", nil, err
	}
	if err := validation.Check(&request); err != nil {
		return "", nil, err
	}
	if request.GetInventory() == nil {
		return "", nil, errors.New("the report has no inventory")
	}
	reported, err = machine.New(request.GetInventory())
	return request.GetNodeName(), reported, err
}
