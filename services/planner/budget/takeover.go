package budget

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// uncertainFor is how long we assume that a patch with an uncertain result can still reach etcd.
const uncertainFor = 3 * kube.PatchTimeout

// Nodes lets the Budget have Nodes read from the API server, for when the cache may be behind.
type Nodes interface {
	// Refresh reads one Node, or every Node if the name is empty, and calls Update for each before it
	// returns. It returns false if some slot may still be uncounted.
	Refresh(ctx context.Context, name string) bool
	// Has reports whether there is such a Node.
	Has(name string) bool
}

// Lead calls dispatch, and keeps the limits safe across changes of leader while it runs. Dispatch must call save before
// it sends each batch of patches, and must return when its context ends.
//
// No slot under a limit is granted until every Node has been read from the API server, because the cache may not show
// the previous leader's last changes. The patches that the previous leader sent without getting an answer then keep
// their slots, as our own would.
func (b *Budget) Lead(ctx context.Context, lease Lease, nodes Nodes, dispatch func(ctx context.Context, save func(context.Context) error)) {
	store, inherited := openStore(lease, b.unanswered)
	recent := openRecentStore(lease, b)
	suspended := b.suspend(inherited, lease.IsNew())
	b.setLeading(true)
	defer b.setLeading(false)
	refresh := func(ctx context.Context) {
		store.refresh(ctx)
		recent.refresh(ctx)
	}

	var background wait.Group
	working, stop := context.WithCancel(ctx)
	background.Start(func() { wait.UntilWithContext(working, refresh, time.Second) })
	background.Start(func() {
		refreshed := func(ctx context.Context) (bool, error) { return !suspended || nodes.Refresh(ctx, ""), nil }
		if wait.PollUntilContextCancel(working, time.Second, true, refreshed) == nil {
			b.resume(slices.DeleteFunc(slices.Clone(inherited), func(r Reservation) bool { return !suspended || !nodes.Has(r.Node) }))
			wait.UntilWithContext(working, func(ctx context.Context) { b.expireUncertain(ctx, nodes) }, 2*time.Second)
		}
	})
	dispatch(working, func(ctx context.Context) error {
		if err := store.save(ctx); err != nil {
			return err
		}
		return recent.save(ctx)
	})
	stop()
	background.Wait()

	// Each reservation that is left in the Lease blocks one of the next leader's slots for uncertainFor.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	refresh(last)
}

// suspend stops the granting of slots until resume is called. It does nothing, and returns false, if no key has a
// limit that needs it. Reading every Node again is costly, so the first leader of a new Lease, which is unlikely to
// have had a predecessor, does not do so for the generous limits that are listedLater.
func (b *Budget) suspend(inherited []Reservation, newLease bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.suspended, b.inherited = false, nil
	for _, a := range b.accounts {
		if a.limit == Unlimited || a.listedLater && newLease && len(inherited) == 0 {
			continue
		}
		b.suspended, b.inherited = true, inherited
		// A standby reserves slots but sends no patches. Those reservations are dropped, because the previous leader
		// may have given the slots to other nodes.
		for node := range a.reserved {
			if state := b.nodes[node]; !state.unanswered() && !state.writePending {
				a.reserved.Delete(node)
				a.waiting.Insert(node)
			}
		}
	}
	return b.suspended
}

// resume ends the suspension. The inherited reservations take their slots first, as patches with an uncertain result.
func (b *Budget) resume(inherited []Reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range inherited {
		if a, state := b.account(r.Key), b.nodeState(r.Node); !a.confirmed.Has(r.Node) {
			a.reserved.Insert(r.Node)
			state.keys.Insert(r.Key)
			state.uncertainSince = time.Now()
		}
	}
	if b.suspended {
		for _, a := range b.accounts {
			for node := range a.waiting {
				b.requeue(node)
			}
		}
	}
	b.suspended, b.inherited = false, nil
}

// expireUncertain frees the slots of patches whose result has been uncertain for longer than uncertainFor. It first
// reads each of those Nodes from the API server, because the cache may just not show the patch yet.
func (b *Budget) expireUncertain(ctx context.Context, nodes Nodes) {
	overdue := map[string]time.Time{}
	b.mu.Lock()
	for node, state := range b.nodes {
		if !state.uncertainSince.IsZero() && time.Since(state.uncertainSince) > uncertainFor {
			overdue[node] = state.uncertainSince
		}
	}
	b.mu.Unlock()
	for _, node := range slices.Sorted(maps.Keys(overdue)) {
		if !nodes.Refresh(ctx, node) {
			return
		}
		b.mu.Lock()
		if state := b.nodes[node]; state != nil && state.uncertainSince.Equal(overdue[node]) {
			state.uncertainSince = time.Time{}
			b.requeue(node)
		}
		b.mu.Unlock()
		if !nodes.Has(node) {
			b.Release(node)
		}
	}
}

// unanswered returns the slots under a limit whose patches were sent and may still be applied without our knowing. The
// next leader counts them against the limit. It learns of the patches that were answered by reading the Nodes.
//
// The second result is those of them that must be listed in the Lease before their patches are sent.
func (b *Budget) unanswered() (all, listedFirst sets.Set[Reservation]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all, listedFirst = sets.New(b.inherited...), sets.New(b.inherited...)
	for key, a := range b.accounts {
		if a.limit == Unlimited {
			continue
		}
		for node := range a.reserved {
			if b.nodes[node].unanswered() {
				if all.Insert(Reservation{key, node}); !a.listedLater {
					listedFirst.Insert(Reservation{key, node})
				}
			}
		}
	}
	return all, listedFirst
}
