package query

import (
	"iter"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// index keeps the nodes' names sorted, so that paging through a fleet is linear in its size.
type index struct {
	nodes *nodecontroller.Controller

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
	x.sorted = x.nodes.Names()
	known := sets.New(x.sorted...)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.known = known
	return x.sorted
}

// after yields the nodes whose names sort after the given one. A view is good until the next is yielded.
func (x *index) after(name string) iter.Seq[*nodecontroller.View] {
	return func(yield func(*nodecontroller.View) bool) {
		names := x.names()
		start, found := slices.BinarySearch(names, name)
		if found {
			start++
		}
		for _, view := range x.nodes.Views(names[start:]) {
			if view.Node != nil && !yield(view) {
				return
			}
		}
	}
}
