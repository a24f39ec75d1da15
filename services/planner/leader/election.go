// Package leader elects the one planner in the cluster that dispatches, which means sending actions to the executor.
// The election is client-go's. This package adds the time until which it is safe to send, and a check for installs of
// nodemuster in other namespaces.
package leader

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// A standby reads the Lease at intervals of up to 2.2 retry periods, so it takes over within 17 s of a crash and 2 s of
// a release.
const (
	leaseDuration = 13 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = 900 * time.Millisecond
)

// Candidate is one replica's part in the election.
type Candidate struct {
	Cluster   *kube.Client
	Namespace string
	// Identity must differ between running replicas. A replica that restarts with the same identity gets its Lease back
	// at once.
	Identity string
	// WaitingFor is called with the namespaces of the other installs that keep this one from dispatching, whenever they
	// change.
	WaitingFor func(namespaces []string)
}

// Run calls lead each time this replica becomes the leader, until ctx ends. Lead must return when ctx or the term's
// context ends. On a graceful stop, the Lease is released only after lead has returned.
func (c Candidate) Run(ctx context.Context, lead func(*Term)) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	others := &otherInstalls{
		leases: cache.Named(c.Cluster.Leases(metav1.NamespaceAll), kube.LeaseName), ownNamespace: c.Namespace,
		seen: map[string]otherLease{}, stepDown: func() {},
	}
	watching.Go(func() { others.watch(ctx) })

	for c.awaitOthersIdle(ctx, others) {
		if err := c.campaign(ctx, others, lead); err != nil {
			return err
		}
	}
	return nil
}

// awaitOthersIdle waits until no other install can be dispatching, and returns false if ctx ends first. The jitter
// keeps two installs that have just stepped down for each other from colliding again.
func (c Candidate) awaitOthersIdle(ctx context.Context, others *otherInstalls) bool {
	var reported []string
	_ = wait.Backoff{Duration: retryPeriod, Jitter: 1}.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		idle := others.allIdle(ctx)
		if active := others.active(); !slices.Equal(active, reported) {
			reported = active
			c.WaitingFor(active)
		}
		return idle, nil
	})
	return ctx.Err() == nil
}

// campaign runs one election, and calls lead if this replica wins it.
func (c Candidate) campaign(ctx context.Context, others *otherInstalls, lead func(*Term)) error {
	term := newTerm(ctx, c.Cluster.Leases(c.Namespace), c.Identity)
	var electing sync.WaitGroup
	defer electing.Wait()
	defer term.end()
	others.onActivity(term.end)

	won := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock{term}, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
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
		// Another install may have taken its own Lease at the same moment.
		if !others.allIdle(ctx) {
			return nil
		}
		term.inherited = append(term.inherited, others.recentAnnotations()...)
		slog.InfoContext(ctx, "took the Lease, and is dispatching", "identity", c.Identity)
		lead(term)
		slog.InfoContext(ctx, "stopped dispatching")
	case <-term.held.Done():
	case <-ctx.Done():
	}
	return nil
}
