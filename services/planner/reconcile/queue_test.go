package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

const patchTime = 10 * time.Millisecond

// bench is a Source, a Term and an executor. A key that starts with "hung" never
// gets an answer, one with "refused" is refused, and any other takes patchTime.
type bench struct {
	pb.UnimplementedExecutorServiceServer
	*Queue

	term  context.Context
	lose  context.CancelFunc
	began time.Time

	mu             sync.Mutex
	until          time.Time
	unsaved        error
	taken          map[string][]time.Duration
	done           map[string]*pb.ApplyResponse
	flying, atMost int
}

func start(t *testing.T) *bench {
	b := &bench{
		Queue: NewQueue(4), began: time.Now(), until: time.Now().Add(time.Hour),
		taken: map[string][]time.Duration{}, done: map[string]*pb.ApplyResponse{},
	}
	b.term, b.lose = context.WithCancel(t.Context())
	conn := rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, b) })
	go b.Run(t.Context(), b, conn, b.save)
	return b
}

func (b *bench) Context() context.Context { return b.term }

func (b *bench) Until() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.until
}

func (b *bench) save(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unsaved
}

func (b *bench) Take(key string) *pb.Action {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.taken[key] = append(b.taken[key], time.Since(b.began))
	b.flying++
	b.atMost = max(b.atMost, b.flying)
	return &pb.Action{Kind: &pb.Action_Event{Event: &pb.EventAction{Object: &pb.ObjectRef{Kind: "Node", Name: key}, Reason: "Test"}}}
}

func (b *bench) Done(key string, result *pb.ApplyResponse) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flying--
	b.done[key] = result
}

func (b *bench) Apply(request *pb.ApplyRequest, stream grpc.ServerStreamingServer[pb.ApplyResponse]) error {
	time.Sleep(patchTime)
	hung := false
	for i, action := range request.GetActions() {
		key, outcome := action.GetEvent().GetObject().GetName(), pb.Outcome_OUTCOME_APPLIED
		if strings.HasPrefix(key, "refused") {
			outcome = pb.Outcome_OUTCOME_REFUSED
		}
		if strings.HasPrefix(key, "hung") {
			hung = true
		} else if err := stream.Send(&pb.ApplyResponse{Index: int32(i), Outcome: outcome}); err != nil {
			return err
		}
	}
	if hung {
		<-stream.Context().Done()
	}
	return nil
}

func (b *bench) submit(prefix string, count int, priority Priority) {
	for i := range count {
		b.Submit(b, fmt.Sprint(prefix, i), priority)
	}
}

// after lets time pass, and holds the lock while check looks.
func (b *bench) after(length time.Duration, check func()) {
	time.Sleep(length)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	check()
}

func TestTheWindowBoundsABacklogAndAnUrgentKeyPassesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		b.submit("node", 400, Bulk)
		b.after(105*time.Millisecond, func() { require.Equal(t, 4, b.atMost) })
		b.Submit(b, "node399", Urgent)
		b.after(time.Second, func() {
			require.Equal(t, []time.Duration{105 * time.Millisecond}, b.taken["node399"])
			require.Len(t, b.done, 400)
		})
	})
}

func TestHungNodesHoldBackNoOtherForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		b.submit("hung", 5, Bulk)
		b.submit("node", 20, Bulk)
		b.after(slowAfter+10*patchTime, func() { require.Len(t, b.done, 20) })
		b.after(actionTimeout, func() { require.True(t, b.done["hung0"].GetUncertain(), "a timeout is not a failure") })
	})
}

func TestAKeyHasOneActionInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		for range 3 {
			b.Submit(b, "node", Urgent)
			time.Sleep(time.Millisecond)
		}
		b.after(time.Second, func() { require.Equal(t, []time.Duration{0, patchTime}, b.taken["node"]) })
	})
}

func TestARefusedKeyBacksOffButNeverForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		for range 600 {
			b.Submit(b, "refused", Bulk)
			time.Sleep(time.Second)
		}
		b.Withdraw(b, "refused")
		b.after(0, func() {
			tries := b.taken["refused"]
			require.InDelta(t, 30, len(tries), 4)
			require.InDelta(t, 27.5, (tries[len(tries)-1] - tries[len(tries)-2]).Seconds(), 2.6)
		})
	})
}

func TestNothingIsSentUntilItHasBeenSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		b.after(0, func() { b.unsaved = errors.New("no Lease") })
		b.Submit(b, "node", Urgent)
		b.after(minBackoff/2, func() {
			require.Equal(t, "no Lease", b.done["node"].GetMessage())
			require.False(t, b.done["node"].GetUncertain())
			b.unsaved = nil
		})
		b.after(time.Second, func() { require.Equal(t, pb.Outcome_OUTCOME_APPLIED, b.done["node"].GetOutcome()) })
	})
}

func TestNothingIsSentPastTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := start(t)
		b.Submit(b, "hung", Bulk)
		b.after(time.Second, func() { b.until = time.Now().Add(-time.Second) })
		b.Submit(b, "node", Urgent)
		b.after(time.Second, b.lose)
		b.after(0, func() {
			require.Empty(t, b.taken["node"])
			require.Equal(t, pb.Outcome_OUTCOME_FAILED, b.done["hung"].GetOutcome(), "losing the Lease ends what is in flight")
		})
	})
}
