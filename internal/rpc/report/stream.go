package report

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
	sendTimeout       = 30 * time.Second
	// The pause after a failure doubles between these. The cap is what brings a
	// whole fleet back within seconds of a planner's restart.
	minBackoff = 500 * time.Millisecond
	maxBackoff = 3 * time.Second
	// A failure after this long is a new one.
	resetBackoffAfter = 10 * time.Second
)

// Stream reports one node's inventory to one planner.
type Stream struct {
	Conn     *grpc.ClientConn
	NodeName string
	Feed     *Feed
	// Failed is told why reporting stopped, unless it last stopped for the same reason.
	Failed func(error)
}

// Run reports until ctx ends, whatever goes wrong.
func (s Stream) Run(ctx context.Context) {
	pause, lastFailure := minBackoff, ""
	for {
		started := time.Now()
		err := s.report(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > resetBackoffAfter {
			pause, lastFailure = minBackoff, ""
		}
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			s.Failed(err)
		}
		s.wait(ctx, jitter(pause))
		pause = min(2*pause, maxBackoff)
	}
}

// wait ends early when a failing connection comes up. gRPC has its own jittered
// back-off for that case, and the two must not add up.
func (s Stream) wait(ctx context.Context, pause time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	if s.Conn.GetState() == connectivity.TransientFailure {
		s.Conn.WaitForStateChange(ctx, connectivity.TransientFailure)
	} else {
		<-ctx.Done()
	}
}

// report sends the inventory now, on each change and as a heartbeat, and returns why it had to stop.
func (s Stream) report(ctx context.Context) error {
	for {
		inventory, changed := s.Feed.Latest()
		if err := s.send(ctx, inventory); err != nil {
			return err
		}
		if s.waitForNextReport(ctx, changed); s.Conn.GetState() != connectivity.Ready {
			return errors.New("the connection was lost")
		}
	}
}

// send keeps the connection and not the call: an open call would double what each node costs the planner.
func (s Stream) send(ctx context.Context, inventory *nodemusterv1.Inventory) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	call, err := nodemusterv1.NewInventoryServiceClient(s.Conn).ReportInventory(ctx)
	if err != nil {
		return err
	}
	// After io.EOF it is CloseAndRecv that has the reason.
	if err := call.Send(&nodemusterv1.ReportInventoryRequest{NodeName: s.NodeName, Inventory: inventory}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, err = call.CloseAndRecv()
	return err
}

// waitForNextReport ends with a change, the time for a heartbeat, or the connection, since a new one may be to a new planner.
func (s Stream) waitForNextReport(ctx context.Context, changed <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, jitter(heartbeatInterval))
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	s.Conn.WaitForStateChange(ctx, connectivity.Ready)
}

// jitter shortens a duration by up to a third, so that a fleet falls out of step.
func jitter(duration time.Duration) time.Duration {
	return duration - rand.N(duration/3)
}
