package network

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// setNetwork handles a new version of a network, or its deletion if n is nil.
func (c *Controller) setNetwork(key network.Key, n *network.Network) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.state.Networks[key]
	replaced := old != nil && (n == nil || n.UID != old.UID)
	if replaced {
		c.statuses.Forget(key.String())
	}
	if n == nil {
		delete(c.state.Networks, key)
	} else {
		c.state.Networks[key] = n
	}
	c.trackOrphaning(key)
	switch {
	case old == nil:
		c.networkAdded.Notify()
	case replaced || n.Generation != old.Generation:
		// What failed under the old spec must neither delay the new one nor be reported against it.
		delete(c.limiters, key)
		c.resetBackoff(old.Target())
		c.enqueue(old.Target())
	}
	if old != nil && !replaced {
		c.recordTransition(old, n)
	}
	c.enqueueNetwork(key)
}

// setAttachment handles a new version of an attachment, or its deletion if attachment is nil.
func (c *Controller) setAttachment(at network.Key, attachment *pb.Attachment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	former, wasOurs := ownership.RecordedNetwork(c.state.Attachments[at].GetRecord(), at)
	if wasOurs && c.recorded[former].Delete(at).Len() == 0 {
		delete(c.recorded, former)
	}
	if attachment == nil {
		delete(c.state.Attachments, at)
	} else {
		c.state.Attachments[at] = attachment
	}
	if last := c.attempts[at]; last != nil {
		last.write.Observe(attachment.GetResourceVersion())
	}
	c.enqueue(at)
	if owner, ours := ownership.RecordedNetwork(attachment.GetRecord(), at); ours {
		if c.recorded[owner] == nil {
			c.recorded[owner] = sets.New[network.Key]()
		}
		c.recorded[owner].Insert(at)
		c.enqueueNetwork(owner) // This may be the new attachment that a move was waiting for.
	}
	if wasOurs {
		c.trackOrphaning(former)
		c.touchStatus(former)
	}
}

// trackOrphaning remembers that a network was deleted with --cascade=orphan, until no attachment names it as its owner.
// The finalizer that shows this is on the network only for a moment. The caller holds the lock.
func (c *Controller) trackOrphaning(key network.Key) {
	if n := c.state.Networks[key]; n != nil && n.DeletionTimestamp != nil && slices.Contains(n.Finalizers, metav1.FinalizerOrphanDependents) {
		c.state.Orphaning[key] = n.UID
		return
	}
	for at := range c.recorded[key] {
		if network.OwnerUID(c.state.Attachments[at]) == c.state.Orphaning[key] {
			return
		}
	}
	delete(c.state.Orphaning, key)
}

func (c *Controller) setNamespace(name string, exists, terminating bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if was, existed := c.state.Namespaces[name]; existed == exists && was == terminating {
		return
	}
	if exists {
		c.state.Namespaces[name] = terminating
	} else {
		delete(c.state.Namespaces, name)
	}
	if !c.listings.answered() {
		return
	}
	for _, n := range c.state.Networks {
		if n.Target().Namespace == name {
			c.enqueue(n.Target())
		}
	}
}

// enqueueAll decides on everything again after a listing. It stops waiting for our writes to show in the cache, because
// the watch may have missed both a write and a later change that undid it.
func (c *Controller) enqueueAll() {
	for at, last := range c.attempts {
		last.write.Relisted()
		c.enqueue(at)
	}
	for key := range c.state.Networks {
		c.enqueueNetwork(key)
	}
	for at := range c.state.Attachments {
		c.enqueue(at)
	}
}

// enqueueNetwork enqueues every attachment that a network has or wants. The network may have been deleted.
func (c *Controller) enqueueNetwork(key network.Key) {
	if n := c.state.Networks[key]; n != nil {
		c.enqueue(n.Target())
	}
	for at := range c.recorded[key] {
		c.enqueue(at)
	}
	c.touchStatus(key)
}
