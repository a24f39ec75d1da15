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

	// sortMu guards sorted. It is taken before the node controller's lock, and mu is taken after it.
	sortMu sync.Mutex
	sorted []string

	mu sync.Mutex
	// known is the set of the names in sorted. It is nil while the names are being read, so that any change during that
	// time makes the index out of date again.
	known    sets.Set[string]
	upToDate bool
}

// nodeChanged marks the index as out of date if the node is new. A deleted node may stay in the index, because readers
// skip it.
func (x *index) nodeChanged(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.upToDate = x.upToDate && x.known.Has(name)
}

// names returns the sorted names of the nodes. The caller must not modify the slice.
func (x *index) names() []string {
	x.sortMu.Lock()
	defer x.sortMu.Unlock()
	x.mu.Lock()
	upToDate := x.upToDate
	if !upToDate {
		x.known, x.upToDate = nil, true
	}
	x.mu.Unlock()
	if upToDate {
		return x.sorted
	}
	x.sorted = x.nodes.Names()
	known := sets.New(x.sorted...)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.known = known
	return x.sorted
}

// after yields the nodes whose names sort after the given one. A view is valid only until the next one is yielded.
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
