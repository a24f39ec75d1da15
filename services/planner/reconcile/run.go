package reconcile

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// drainTime is how long actions in flight may go on after a graceful stop.
const drainTime = 500 * time.Millisecond

// Term is one period for which this replica is the leader.
type Term interface {
	// Context ends when the term is lost.
	Context() context.Context
	// Until is the time before which no other replica can take over. It moves with each renewal.
	Until() time.Time
}

// Run sends actions until ctx or the term ends, and returns once none is in flight.
// Before each batch it calls save, which stores what the next leader must know of the actions taken so far.
func (q *Queue) Run(ctx context.Context, term Term, executor *grpc.ClientConn, save func(context.Context) error) {
	calls, abort := context.WithCancel(term.Context())
	defer abort()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(calls, stop)()

	var sending sync.WaitGroup
	// No action is taken from the queue while there is no executor to send it to.
	for rpc.AwaitReady(ctx, executor) == nil {
		// A process that was paused until after its Lease expired can get here before the leader election notices.
		if time.Now().After(term.Until()) {
			pause(ctx, minBackoff)
			continue
		}
		if next := q.nextBatch(); len(next.items) > 0 {
			sending.Go(func() { q.send(calls, term, pb.NewExecutorServiceClient(executor), save, next) })
			continue
		}
		select {
		case <-q.wake:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(drainTime, abort).Stop()
	sending.Wait()
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
