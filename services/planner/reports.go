package planner

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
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
	response := &pb.ReportInventoryResponse{}
	for {
		var encoded emptypb.Empty
		if err := stream.RecvMsg(&encoded); errors.Is(err, io.EOF) {
			return stream.SendAndClose(response)
		} else if err != nil {
			return err
		}
		request, err := decodeReport(encoded.ProtoReflect().GetUnknown())
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if authenticated && request.GetNodeName() != own {
			return status.Errorf(codes.PermissionDenied, "this caller reports for node %q, not %q", own, request.GetNodeName())
		}
		var parts []*part.Part
		if parts, response.MissingDigests = s.reports.FindParts(stream.Context(), request.GetPartDigests()); len(response.GetMissingDigests()) > 0 {
			continue
		}
		reported, err := machine.New(request.GetInventory(), parts...)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if err := s.reports.Report(stream.Context(), request.GetNodeName(), reported, session); err != nil {
			return status.FromContextError(err).Err()
		}
	}
}

func decodeReport(encoded []byte) (*pb.ReportInventoryRequest, error) {
	if len(encoded) > maxReportBytes {
		return nil, fmt.Errorf("the report is %d bytes, which is over the limit of %d MiB", len(encoded), maxReportBytes>>20)
	}
	request := &pb.ReportInventoryRequest{}
	if err := validation.Decode(encoded, request); err != nil {
		return nil, err
	}
	if request.GetInventory() == nil {
		return nil, errors.New("the report has no inventory")
	}
	return request, nil
}
