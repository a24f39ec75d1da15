// Package intern shares one copy of a value among all who need it, for as long as any of them does.
package intern

import (
	"runtime"
	"sync"
	"weak"
)

// Table holds values by a key that is derived from their contents. The zero Table is ready, and is safe for concurrent use.
type Table[K comparable, V any] struct {
	// values has weak pointers, so that a value is freed once nothing else uses it.
	values sync.Map
}

// Get returns the value with a key, or nil if there is none.
func (t *Table[K, V]) Get(key K) *V {
	if known, found := t.values.Load(key); found {
		return known.(weak.Pointer[V]).Value()
	}
	return nil
}

// Share returns the value with a key. It calls create only if there is none.
func (t *Table[K, V]) Share(key K, create func() *V) *V {
	if value := t.Get(key); value != nil {
		return value
	}
	value := create()
	pointer := weak.Make(value)
	t.values.Store(key, pointer)
	runtime.AddCleanup(value, func(key K) { t.values.CompareAndDelete(key, pointer) }, key)
	return value
}
