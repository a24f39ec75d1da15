package report

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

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

// report sends the latest report, and returns a channel that closes when there is a newer one.
func (s *session) report() (changed <-chan struct{}, err error) {
	s.sequence++
	conn, header := s.standing, Header{Sequence: s.sequence}
	if s.presence != nil {
		if conn, err = s.Client.DialOne(rpc.Planner, s.Address); err != nil {
			return nil, err
		}
		defer conn.Close()
		header.PresenceID, header.HeartbeatKey = s.presence.ID[:], s.presence.Key[:]
	}
	ctx, cancel := context.WithTimeout(s.ctx, sendTimeout)
	defer cancel()
	return s.Source.Send(ctx, conn, header)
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
