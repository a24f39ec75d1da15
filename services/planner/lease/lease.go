// Package lease elects the one planner that dispatches.
package lease

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Name is the Lease's, in the install's namespace.
const Name = "nodemuster-planner"

// A follower looks up to 2.2 retry periods apart, so it takes over within 17 s of a crash and 2 s of a release.
const (
	duration      = 13 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = 900 * time.Millisecond
)

// Candidate stands for election.
type Candidate struct {
	Leases    coordinationv1.LeasesGetter
	Namespace string
	// Identity must differ between live replicas. One that restarts with the same gets its Lease back at once.
	Identity string
}

// Run calls lead for each term that it wins, until ctx ends. Lead must return when
// ctx or the term does. The Lease is handed over only after it has.
func (c Candidate) Run(ctx context.Context, lead func(*Term)) error {
	for ctx.Err() == nil {
		if err := c.stand(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

func (c Candidate) stand(ctx context.Context, lead func(*Term)) error {
	term := &Term{LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Name: Name, Namespace: c.Namespace},
		Client:     c.Leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: c.Identity},
	}}
	term.held, term.end = context.WithCancel(context.WithoutCancel(ctx))
	var electing sync.WaitGroup
	defer electing.Wait()
	defer term.end()

	won := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: term, LeaseDuration: duration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: term.end,
		},
	})
	if err != nil {
		return err
	}
	electing.Go(func() { elector.Run(term.held) })
	select {
	case <-won:
		slog.InfoContext(ctx, "took the Lease, and is dispatching", "identity", c.Identity)
		lead(term)
		slog.InfoContext(ctx, "stopped dispatching")
	case <-ctx.Done():
	}
	return nil
}

// Term is one holding of the Lease. It sits between the elector and the Lease to
// see each renewal, because the elector learns of a loss only some seconds late.
type Term struct {
	*resourcelock.LeaseLock

	held  context.Context
	end   context.CancelFunc
	until atomic.Pointer[time.Time]
}

// Context ends when the Lease is lost.
func (t *Term) Context() context.Context { return t.held }

// Until is the time before which no other replica can take the Lease.
func (t *Term) Until() time.Time { return *t.until.Load() }

// Get ends the term on seeing that someone else has the Lease.
func (t *Term) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := t.LeaseLock.Get(ctx)
	if err == nil && record.HolderIdentity != t.Identity() && t.until.Load() != nil {
		t.end()
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (t *Term) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.write(record, func() error { return t.LeaseLock.Create(ctx, record) })
}

// Update implements resourcelock.Interface.
func (t *Term) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.write(record, func() error { return t.LeaseLock.Update(ctx, record) })
}

func (t *Term) write(record resourcelock.LeaderElectionRecord, send func() error) error {
	if record.HolderIdentity != t.Identity() {
		t.end() // This is a release.
		return send()
	}
	began := time.Now()
	err := send()
	if err == nil {
		t.until.Store(new(began.Add(duration)))
	}
	return err
}
