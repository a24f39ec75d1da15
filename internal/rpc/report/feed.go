// Package report is the client that sends a node's inventory to the planners. The probe and `muster simulate` share it.
package report

import (
	"sync"

	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Feed holds the newest inventory for any number of readers. A slow reader skips versions and never blocks the writer.
// An inventory must not be modified once it is in a Feed.
type Feed struct {
	mutex     sync.Mutex
	inventory *nodemusterv1.Inventory
	changed   chan struct{}
}

// NewFeed returns a Feed that holds the given inventory.
func NewFeed(inventory *nodemusterv1.Inventory) *Feed {
	return &Feed{inventory: inventory, changed: make(chan struct{})}
}

// Latest returns the inventory, and a channel that closes when there is a newer one.
func (f *Feed) Latest() (*nodemusterv1.Inventory, <-chan struct{}) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.inventory, f.changed
}

// Publish replaces the inventory if it differs, and says whether it did.
func (f *Feed) Publish(inventory *nodemusterv1.Inventory) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if proto.Equal(f.inventory, inventory) {
		return false
	}
	close(f.changed)
	f.inventory, f.changed = inventory, make(chan struct{})
	return true
}
