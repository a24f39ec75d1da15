package intern

import (
	"hash/maphash"
	"sync/atomic"
)

// Recent shares the values that are derived from texts which are seen often, or have been lately. Unlike a Table, or
// package unique, it has a fixed size and gives the garbage collector no work, which suits what every version of every
// Node passes through. The zero Recent is ready, and is safe for concurrent use.
type Recent[V any] struct {
	// slots has the last text that hashed to each.
	slots [2048]atomic.Pointer[recent[V]]
}

type recent[V any] struct {
	text  string
	value V
}

// maxRecentText keeps the slots from holding on to much memory.
const maxRecentText = 2048

var seed = maphash.MakeSeed()

// Share returns the value for a text, and calls derive if it has none. An error is not remembered.
func (r *Recent[V]) Share(text string, derive func() (V, error)) (V, error) {
	if len(text) > maxRecentText {
		return derive()
	}
	slot := &r.slots[maphash.String(seed, text)%uint64(len(r.slots))]
	if known := slot.Load(); known != nil && known.text == text {
		return known.value, nil
	}
	value, err := derive()
	if err == nil {
		slot.Store(&recent[V]{text, value})
	}
	return value, err
}

var recentTexts Recent[string]

// Text returns a string that is equal to the given one, and is shared if it is a common one.
func Text(text string) string {
	shared, _ := recentTexts.Share(text, func() (string, error) { return text, nil })
	return shared
}
