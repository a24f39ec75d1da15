package probe

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	heartbeatInterval = time.Minute
	// The pause before a new stream doubles between these. The cap is what brings a
	// whole fleet back within seconds of a planner's restart.
	minPause = 500 * time.Millisecond
	maxPause = 3 * time.Second
	// A stream that lasted this long was accepted.
	steadyAfter = 10 * time.Second
)

// Stream reports one node's inventory to one planner.
type Stream struct {
	Conn     *grpc.ClientConn
	NodeName string
	Feed     *Feed
	// Failed is told why a stream ended or could not start, except when the last one failed in the same way.
	Failed func(error)
}

// Run keeps a stream open until ctx ends, whatever goes wrong.
func (s Stream) Run(ctx context.Context) {
	pause, lastFailure := minPause, ""
	for {
		started := time.Now()
		err := s.report(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > steadyAfter {
			pause, lastFailure = minPause, ""
		}
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			s.Failed(err)
		}
		s.wait(ctx, jitter(pause))
		pause = min(2*pause, maxPause)
	}
}

// wait ends early when a failing connection comes up. gRPC has its own jittered
// back-off for that case, and the two must not add up.
func (s Stream) wait(ctx context.Context, pause time.Duration) {
	if s.Conn.GetState() != connectivity.TransientFailure {
		sleep(ctx, pause)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	s.Conn.WaitForStateChange(ctx, connectivity.TransientFailure)
}

// report runs one stream, and returns why it ended.
func (s Stream) report(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := nodemusterv1.NewInventoryServiceClient(s.Conn).ReportInventory(ctx)
	if err != nil {
		return err
	}
	// Only a receive notices at once that a stream has broken, and learns why.
	ended := make(chan error, 1)
	go func() { ended <- stream.RecvMsg(&nodemusterv1.ReportInventoryResponse{}) }()

	inventory, changed := s.Feed.Latest()
	for {
		err := stream.Send(&nodemusterv1.ReportInventoryRequest{NodeName: s.NodeName, Inventory: inventory})
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		select {
		case <-changed:
			inventory, changed = s.Feed.Latest()
		case <-time.After(jitter(heartbeatInterval)):
			inventory = nil
		case err := <-ended:
			if err == nil {
				err = errors.New("the planner closed the stream")
			}
			return err
		}
	}
}

// jitter shortens a duration by up to a third, so that a fleet falls out of step.
func jitter(duration time.Duration) time.Duration {
	return duration - rand.N(duration/3)
}
