package report

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// Inventories is the Source of a probe.
type Inventories struct {
	NodeName string
	Feed     *Feed
	// Splitter may be shared among nodes whose inventories share their parts. Without one, those are hashed for every report.
	Splitter *part.Splitter
}

// Send implements Source.
func (s Inventories) Send(ctx context.Context, planner grpc.ClientConnInterface, header Header) (<-chan struct{}, error) {
	inventory, changed := s.Feed.Latest()
	request := &pb.ReportInventoryRequest{NodeName: s.NodeName, Sequence: header.Sequence, PresenceId: header.PresenceID, HeartbeatKey: header.HeartbeatKey}
	return changed, s.send(ctx, pb.NewInventoryServiceClient(planner), request, inventory)
}

// send sends an inventory with only the digests of its parts, and then again with any parts that the planner lacks.
func (s Inventories) send(ctx context.Context, planner pb.InventoryServiceClient, request *pb.ReportInventoryRequest, inventory *pb.Inventory) error {
	rest, leftOut, err := cmp.Or(s.Splitter, &part.Splitter{}).Split(inventory)
	if err != nil {
		return err
	}
	var included part.Set
	for {
		request.Inventory, request.PartDigests = included.Join(rest), leftOut.Digests()
		response, err := call(ctx, planner, request)
		missing := response.GetMissingDigests()
		if err != nil || len(missing) == 0 {
			return err
		}
		before := included
		for kind, p := range leftOut {
			if p != nil && slices.ContainsFunc(missing, func(digest []byte) bool { return bytes.Equal(digest, p.Digest[:]) }) {
				included[kind], leftOut[kind] = p, nil
			}
		}
		if included == before {
			return errors.New("the planner asks for a part that was not left out")
		}
	}
}

func call(ctx context.Context, planner pb.InventoryServiceClient, request *pb.ReportInventoryRequest) (*pb.ReportInventoryResponse, error) {
	call, err := planner.ReportInventory(ctx)
	if err != nil {
		return nil, err
	}
	// Send returns io.EOF if the server has ended the call, and CloseAndRecv then returns the real error.
	if err := call.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return call.CloseAndRecv()
}
