package planner

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/planner/controllers/node"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
)

type inventoryServer struct {
	pb.UnimplementedInventoryServiceServer

	reports *inventory.Store
}

// ReportInventory implements InventoryService. It receives each report as raw bytes, because most of one need not be
// decoded.
func (s inventoryServer) ReportInventory(stream grpc.ClientStreamingServer[pb.ReportInventoryRequest, pb.ReportInventoryResponse]) error {
	response := &pb.ReportInventoryResponse{}
	for {
		var encoded emptypb.Empty
		if err := stream.RecvMsg(&encoded); errors.Is(err, io.EOF) {
			return stream.SendAndClose(response)
		} else if err != nil {
			return err
		}
		request, devices, err := decodeReport(encoded.ProtoReflect().GetUnknown())
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		session, _, err := sessionOf(stream.Context(), request, s.reports.Confirm)
		if err != nil {
			return err
		}
		var parts []*part.Part
		if parts, response.MissingDigests = s.reports.FindParts(stream.Context(), request.GetPartDigests()); len(response.GetMissingDigests()) > 0 {
			continue
		}
		reported, err := machine.NewWithEncodedDevices(request.GetInventory(), devices, parts...)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		if err := s.reports.Report(stream.Context(), request.GetNodeName(), reported, session); err != nil {
			return status.FromContextError(err).Err()
		}
	}
}

type adapterServer struct {
	pb.UnimplementedAdapterServiceServer

	nodes *node.Controller
}

// ReportAdapters implements AdapterService.
func (s adapterServer) ReportAdapters(ctx context.Context, request *pb.ReportAdaptersRequest) (*pb.ReportAdaptersResponse, error) {
	session, presence, err := sessionOf(ctx, request, s.nodes.Adapters.Confirm)
	if err != nil {
		return nil, err
	}
	var requestReport func()
	if presence != nil {
		requestReport = presence.RequestReport
	}
	name := request.GetNodeName()
	s.nodes.Adapters.Report(name, request.GetReport(), session)
	s.nodes.DecideNow(name)
	return &pb.ReportAdaptersResponse{Changes: s.nodes.Adapters.Answer(name, session, requestReport)}, nil
}

// reportRequest is what a probe's and a provisioner's requests have in common.
type reportRequest interface {
	GetNodeName() string
	GetPresenceId() []byte
	GetSequence() uint64
	GetHeartbeatKey() []byte
}

// sessionOf checks that the caller speaks for its own node, and returns the session that its report belongs to, with its
// presence connection if it has one. Later heartbeats in that session are passed to confirm.
func sessionOf(ctx context.Context, request reportRequest, confirm func(string, inventory.Session, time.Time) bool) (inventory.Session, *rpc.HeldPresence, error) {
	if own, authenticated := rpc.CallerNode(ctx); authenticated && request.GetNodeName() != own {
		return inventory.Session{}, nil, status.Errorf(codes.PermissionDenied, "this caller reports for node %q, not %q", own, request.GetNodeName())
	}
	presence := rpc.FindPresence(ctx, request.GetPresenceId())
	if presence == nil {
		// The sequence number is of no use here, since a proxy may keep one connection through a restart of the caller.
		connection := rpc.ConnectionOf(ctx)
		return inventory.Session{Order: connection.Number, Connection: connection}, nil, nil
	}
	name, session := request.GetNodeName(), inventory.Session{Order: presence.Number, Connection: presence, Sequence: request.GetSequence()}
	presence.Expect(rpc.Heartbeats{
		Key: request.GetHeartbeatKey(), Sequence: session.Sequence, Confirm: func(at time.Time) bool { return confirm(name, session, at) },
	})
	return session, presence, nil
}
