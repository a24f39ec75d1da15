package report

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

const (
	// The planner counts on hearing of a heartbeat within any minute, and it polls for them only every few seconds.
	heartbeatInterval = 45 * time.Second
	// The pause after a failure doubles from minBackoff. It stays under maxReconnectBackoff while the planner cannot be
	// reached, so that the whole fleet reports again within seconds of a restart. It grows to maxRefusalBackoff while
	// the planner refuses the report, because each attempt then costs the planner a TLS handshake.
	minBackoff          = 250 * time.Millisecond
	maxReconnectBackoff = 3 * time.Second
	maxRefusalBackoff   = 15 * time.Second
	// If a session has lasted this long, the pause after it starts again from minBackoff.
	resetBackoffAfter = 10 * time.Second
)

var errConnectionLost = errors.New("the connection was lost")

// Source makes one node's reports.
type Source interface {
	// Send sends the latest report to a planner. It returns a channel that closes when there is a newer one, even if it fails.
	Send(ctx context.Context, planner grpc.ClientConnInterface, header Header) (changed <-chan struct{}, err error)
}

// Header ties a report to the presence connection whose heartbeats will confirm it.
type Header struct {
	Sequence uint64
	// These are empty if there is no presence connection.
	PresenceID, HeartbeatKey []byte
}

// Stream sends one node's reports to one planner.
type Stream struct {
	Client  rpc.ClientOptions
	Address string
	Source  Source
	// Failed is called with the error when reporting fails, unless the previous failure had the same error.
	Failed func(error)

	lastFailure string
}

// Run reports until ctx ends, whatever goes wrong.
func (s Stream) Run(ctx context.Context) {
	for pause := minBackoff; ; pause = min(2*pause, maxReconnectBackoff) {
		started := time.Now()
		err := s.runSession(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > resetBackoffAfter {
			pause = minBackoff
		}
		s.fail(err)
		select {
		case <-time.After(jitter(pause)):
		case <-ctx.Done():
			return
		}
	}
}

// runSession sends a report now and on each change, and a heartbeat in between, until the connection is lost. The
// next connection may lead to a new planner, which needs a report at once.
func (s *Stream) runSession(ctx context.Context) error {
	session, err := openSession(ctx, s)
	if err != nil {
		return err
	}
	defer session.close()
	for backoff, first := minBackoff, true; session.ctx.Err() == nil; first = false {
		pause := heartbeatInterval
		changed, err := session.report()
		if err == nil {
			backoff, s.lastFailure = minBackoff, ""
		} else if session.ctx.Err() == nil {
			s.fail(err)
			pause, backoff = backoff, min(2*backoff, maxRefusalBackoff)
		}
		if first {
			session.watch()
		}
		session.awaitNextReport(changed, pause, err == nil)
	}
	return errConnectionLost
}

func (s *Stream) fail(err error) {
	if err.Error() != s.lastFailure {
		s.lastFailure = err.Error()
		s.Failed(err)
	}
}

// jitter shortens a duration by up to a third, so that the probes do not all act at the same moment.
func jitter(duration time.Duration) time.Duration {
	return duration - rand.N(duration/3)
}
