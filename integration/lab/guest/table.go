//go:build lab

// Package guest has the net/rpc services that the agent offers inside the guest.
package guest

import (
	"fmt"
	"sync"
)

// Handle names a process, a socket or an open device to the host.
type Handle int

// None is the reply of a method that has nothing to return.
type None struct{}

// table keeps what the host refers to by a Handle.
type table[T any] struct {
	mu    sync.Mutex
	items []T
}

func (t *table[T]) add(item T) Handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items = append(t.items, item)
	return Handle(len(t.items))
}

// with calls use on the item that a Handle names. The call may block without holding up others.
func (t *table[T]) with(handle Handle, use func(T) error) error {
	t.mu.Lock()
	items := t.items
	t.mu.Unlock()
	if handle < 1 || int(handle) > len(items) {
		return fmt.Errorf("there is no handle %d", handle)
	}
	return use(items[handle-1])
}
