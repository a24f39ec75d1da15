package report

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

const (
	heartbeatInterval = time.Minute
	sendTimeout       = 30 * time.Second
	// The wait after a failure doubles from minBackoff to maxBackoff. The maximum is low so that the whole fleet
	// reports again within seconds of a planner's restart.
	minBackoff = 500 * time.Millisecond
	maxBackoff = 3 * time.Second
	// If reporting has worked for this long, the next failure starts again from minBackoff.
	resetBackoffAfter = 10 * time.Second
)

// Stream reports one node's inventory to one planner.
type Stream struct {
	Conn     *grpc.ClientConn
	NodeName string
	Feed     *Feed
	// Splitter may be shared among streams whose inventories share their parts. Without one, those are hashed for every report.
	Splitter *part.Splitter
	// Failed is called with the error when reporting fails, unless the previous failure had the same error.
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

// wait sleeps for the back-off, but returns early if a failed connection recovers. gRPC has its own jittered back-off
// for reconnecting, and the two must not add up.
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

// send sends an inventory with only the digests of its parts, and then again with any parts that the planner lacks.
func (s Stream) send(ctx context.Context, inventory *nodemusterv1.Inventory) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	rest, leftOut, err := cmp.Or(s.Splitter, &part.Splitter{}).Split(inventory)
	if err != nil {
		return err
	}
	var included part.Set
	for {
		missing, err := s.call(ctx, &nodemusterv1.ReportInventoryRequest{NodeName: s.NodeName, Inventory: included.Join(rest), PartDigests: leftOut.Digests()})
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

// call sends one report in a call of its own. Keeping the call open between reports would double the memory that each
// node costs the planner.
func (s Stream) call(ctx context.Context, request *nodemusterv1.ReportInventoryRequest) (missing [][]byte, err error) {
	call, err := nodemusterv1.NewInventoryServiceClient(s.Conn).ReportInventory(ctx)
	if err != nil {
		return nil, err
	}
	// Send returns io.EOF if the server has ended the call, and CloseAndRecv then returns the real error.
	if err := call.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	response, err := call.CloseAndRecv()
	return response.GetMissingDigests(), err
}

// waitForNextReport returns when the inventory changes, a heartbeat is due, or the connection is lost. A new connection
// may lead to a new planner, which needs a report at once.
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

// jitter shortens a duration by up to a third, so that the probes do not all act at the same moment.
func jitter(duration time.Duration) time.Duration {
	return duration - rand.N(duration/3)
}
