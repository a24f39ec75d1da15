package report

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/wake"
)

const sendTimeout = 30 * time.Second

// session is the time for which a probe stays connected to one run of one planner. That is normally by a presence
// connection. Where none can be had, a gRPC connection stays open in its place.
type session struct {
	*Stream

	// ctx ends when the connection is lost.
	ctx     context.Context
	end     context.CancelFunc
	waiting sync.WaitGroup
	// Exactly one of these is set.
	presence *rpc.Presence
	standing *grpc.ClientConn

	// requested is notified when the planner asks for the report again.
	requested wake.Signal
	// sequence numbers the reports.
	sequence uint64
}

func openSession(ctx context.Context, stream *Stream) (s *session, err error) {
	s = &session{Stream: stream, requested: wake.NewSignal()}
	if s.presence, err = s.Client.OpenPresence(ctx, s.Address); errors.Is(err, rpc.ErrNoPresence) {
		s.standing, err = s.Client.DialOne(rpc.Planner, s.Address)
	}
	if err != nil {
		return nil, err
	}
	s.ctx, s.end = context.WithCancel(ctx)
	return s, nil
}

// watch starts to wait for the connection to be lost. It is called once the first report has been tried.
func (s *session) watch() {
	if s.presence != nil {
		s.presence.EndTurn()
	}
	s.waiting.Go(func() {
		defer s.end()
		if s.presence == nil {
			s.standing.WaitForStateChange(s.ctx, connectivity.Ready)
			return
		}
		for s.presence.AwaitRequest() {
			s.requested.Notify()
		}
	})
}

func (s *session) close() {
	if s.end(); s.presence != nil {
		s.presence.Close()
	} else {
		_ = s.standing.Close()
	}
	s.waiting.Wait()
}

// report sends an inventory.
func (s *session) report(inventory *pb.Inventory) (err error) {
	s.sequence++
	conn, request := s.standing, &pb.ReportInventoryRequest{NodeName: s.NodeName, Sequence: s.sequence}
	if s.presence != nil {
		if conn, err = s.Client.DialOne(rpc.Planner, s.Address); err != nil {
			return err
		}
		defer conn.Close()
		request.PresenceId, request.HeartbeatKey = s.presence.ID[:], s.presence.Key[:]
	}
	ctx, cancel := context.WithTimeout(s.ctx, sendTimeout)
	defer cancel()
	return s.send(ctx, pb.NewInventoryServiceClient(conn), request, inventory)
}

// awaitNextReport sends heartbeats until a report is due, or the session ends. If there is nothing that a heartbeat could
// confirm, or no presence connection to send it on, a report is due after the pause.
func (s *session) awaitNextReport(changed <-chan struct{}, pause time.Duration, delivered bool) {
	for {
		select {
		case <-time.After(jitter(pause)):
			if delivered && s.presence != nil {
				s.presence.Heartbeat(s.sequence)
				continue
			}
		case <-changed:
		case <-s.requested:
		case <-s.ctx.Done():
		}
		return
	}
}

// send sends an inventory with only the digests of its parts, and then again with any parts that the planner lacks.
func (s *session) send(ctx context.Context, planner pb.InventoryServiceClient, request *pb.ReportInventoryRequest, inventory *pb.Inventory) error {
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
