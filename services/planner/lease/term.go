package lease

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/services/planner/record"
)

// Term is one holding of the Lease.
type Term struct {
	held  context.Context
	end   context.CancelFunc
	until atomic.Pointer[time.Time]
	// fromOtherInstalls are the closings that other installs' Leases listed when this term began.
	fromOtherInstalls []record.Closing

	// turn makes requests serial, and guards latest: the Lease as last seen.
	turn   *semaphore.Weighted
	latest *coordinationv1.Lease
	update func(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)

	mu sync.Mutex
	// noted are the closings that the Lease surely lists. pending gives those that it must, and is nil until Track.
	noted   []record.Closing
	pending func() []record.Closing
}

// Context ends when the Lease is lost.
func (t *Term) Context() context.Context { return t.held }

// Until is the time before which no other replica can take the Lease.
func (t *Term) Until() time.Time { return *t.until.Load() }

// Inherited returns the closings that earlier leaders left in doubt. It must be called before Track.
func (t *Term) Inherited() []record.Closing {
	t.mu.Lock()
	defer t.mu.Unlock()
	return sets.New(t.noted...).Insert(t.fromOtherInstalls...).UnsortedList()
}

// Track has the Lease list the closings that pending gives. Prepare adds them, and renewals drop them.
func (t *Term) Track(pending func() []record.Closing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending = pending
}

// Prepare returns once the Lease lists every closing that is pending now, so that a successor
// will count them whatever becomes of this replica. It makes no request if it does already.
func (t *Term) Prepare(ctx context.Context) error {
	kept, needed := t.prune()
	if len(kept) == len(needed) {
		return nil
	}
	return t.inTurn(ctx, func() error {
		kept, pending := t.prune()
		// Writing for closings that came later would keep the queue growing, and a renewal waits in it.
		if !sets.New(pending...).Delete(kept...).HasAny(needed...) {
			return nil
		}
		if t.held.Err() != nil {
			return fmt.Errorf("the Lease is lost: %w", t.held.Err())
		}
		stored, err := t.update(ctx, listing(pending, t.latest), metav1.UpdateOptions{})
		if err != nil {
			return fmt.Errorf("noting closings in the Lease: %w", err)
		}
		t.latest = stored
		t.note(pending)
		return nil
	})
}

// prune forgets the noted closings that are no longer pending. That comes before the write
// that drops them, so that one which is pending again is never taken to be listed still.
func (t *Term) prune() (kept, pending []record.Closing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pending == nil {
		return t.noted, t.noted
	}
	pending = t.pending()
	t.noted = sets.New(t.noted...).Intersection(sets.New(pending...)).UnsortedList()
	return t.noted, pending
}

func (t *Term) note(closings []record.Closing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noted = closings
}

func (t *Term) inTurn(ctx context.Context, request func() error) error {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.turn.Release(1)
	return request()
}

// listing returns a copy of a Lease that lists just these closings.
func listing(closings []record.Closing, lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	delete(lease.Annotations, record.ClosingsAnnotation)
	if len(closings) > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, record.ClosingsAnnotation, record.ClosingsText(closings))
	}
	return lease
}
