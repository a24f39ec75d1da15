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

// uncertainFor is how long after its answer an uncertain patch is taken to be able to reach etcd.
const uncertainFor = 3 * kube.PatchTimeout

// Nodes is how a leader's Budget reads Nodes from the API server, where the cache cannot be trusted.
type Nodes interface {
	// Refresh reads one Node, or every Node if the name is empty, and calls Update for each before it
	// returns. It returns false if some slot may still be uncounted.
	Refresh(ctx context.Context, name string) bool
	// Has reports whether there is such a Node.
	Has(name string) bool
}

// Lead runs dispatch as the leader's, with the Budget kept safe around it. Dispatch must
// call save before it sends each batch of patches, and must return when its context ends.
//
// Nothing limited is granted until every Node has been read live, because the cache may not show the last ones that
// the earlier leader changed. That leader's unanswered patches then keep their slots, as our own would.
func (b *Budget) Lead(ctx context.Context, lease Lease, nodes Nodes, dispatch func(ctx context.Context, save func(context.Context) error)) {
	store, inherited := openStore(lease, b.unanswered)
	suspended := b.suspend(inherited)

	var background wait.Group
	working, stop := context.WithCancel(ctx)
	background.Start(func() { wait.UntilWithContext(working, store.prune, time.Second) })
	background.Start(func() {
		refreshed := func(ctx context.Context) (bool, error) { return !suspended || nodes.Refresh(ctx, ""), nil }
		if wait.PollUntilContextCancel(working, time.Second, true, refreshed) == nil {
			b.resume(slices.DeleteFunc(slices.Clone(inherited), func(r Reservation) bool { return !suspended || !nodes.Has(r.Node) }))
			wait.UntilWithContext(working, func(ctx context.Context) { b.expireUncertain(ctx, nodes) }, 2*time.Second)
		}
	})
	dispatch(working, store.save)
	stop()
	background.Wait()

	// Whatever stays in the Lease costs the next leader a slot for half a minute.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	store.prune(last)
}

// suspend does nothing, and returns false, when no key has a limit.
func (b *Budget) suspend(inherited []Reservation) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.suspended, b.inherited = false, nil
	for _, a := range b.accounts {
		if a.limit == Unlimited {
			continue
		}
		b.suspended, b.inherited = true, inherited
		// What this replica reserved while it stood by gives way to what was really sent.
		for node := range a.reserved {
			if state := b.nodes[node]; !state.unanswered() && !state.writePending {
				a.reserved.Delete(node)
				a.waiting.Insert(node)
			}
		}
	}
	return b.suspended
}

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

// expireUncertain frees the slots of patches that have had their time to be applied.
// A cache cannot show that a patch was lost, so each of those Nodes is read live first.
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

// unanswered returns the limited slots whose patches were sent, and may be applied without our hearing of it.
// The next leader counts them against the limit. It finds the patches that were answered by reading the Nodes.
func (b *Budget) unanswered() sets.Set[Reservation] {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := sets.New(b.inherited...)
	for key, a := range b.accounts {
		if a.limit == Unlimited {
			continue
		}
		for node := range a.reserved {
			if b.nodes[node].unanswered() {
				found.Insert(Reservation{key, node})
			}
		}
	}
	return found
}
