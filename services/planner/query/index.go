package query

import (
	"iter"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/services/planner/fleet"
)

// viewsPerLock is how many nodes are read in one hold of the fleet's lock.
const viewsPerLock = 128

// index keeps the nodes' names sorted, so that paging through a fleet is linear in its size.
type index struct {
	fleet *fleet.Fleet

	// sorting guards sorted. It is taken before the fleet's lock, and mu after.
	sorting sync.Mutex
	sorted  []string

	mu sync.Mutex
	// known is the names in sorted. It is nil while they are being read, so that any change then counts.
	known sets.Set[string]
	fresh bool
}

// note notices a new node. A deleted one is passed over when it is read.
func (x *index) note(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.fresh = x.fresh && x.known.Has(name)
}

// names must not be changed.
func (x *index) names() []string {
	x.sorting.Lock()
	defer x.sorting.Unlock()
	x.mu.Lock()
	fresh := x.fresh
	if !fresh {
		x.known, x.fresh = nil, true
	}
	x.mu.Unlock()
	if fresh {
		return x.sorted
	}
	x.sorted = x.fleet.Names()
	known := sets.New(x.sorted...)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.known = known
	return x.sorted
}

// after yields the nodes whose names sort after the given one. A view is good until the next is yielded.
func (x *index) after(name string) iter.Seq[*fleet.View] {
	return func(yield func(*fleet.View) bool) {
		names := x.names()
		start, found := slices.BinarySearch(names, name)
		if found {
			start++
		}
		for _, view := range x.read(names[start:]) {
			if view.Node != nil && !yield(view) {
				return
			}
		}
	}
}

// read yields each name with its view, which has no Node if that has been deleted.
func (x *index) read(names []string) iter.Seq2[string, *fleet.View] {
	return func(yield func(string, *fleet.View) bool) {
		var views []fleet.View
		for some := range slices.Chunk(names, viewsPerLock) {
			views = x.fleet.AppendViews(views[:0], some)
			for i, name := range some {
				if !yield(name, &views[i]) {
					return
				}
			}
		}
	}
}
