package node

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// resyncDelay gives all the rules of one `kubectl apply` time to arrive, so that each node gets one patch for them all.
const resyncDelay = 50 * time.Millisecond

func (c *Controller) requestResync() {
	if c.listed && c.rules != nil {
		c.resync.Notify()
	}
}

func (c *Controller) runResyncs(ctx context.Context) {
	for {
		select {
		case <-c.resync:
		case <-ctx.Done():
			return
		}
		if c.Synced() {
			time.Sleep(resyncDelay)
		}
		c.resyncAll(ctx)
	}
}

// resyncAll decides on every node after the rules have changed. It does not use the work queue, so that a node which
// fails meanwhile is handled at once and not after the whole fleet.
func (c *Controller) resyncAll(ctx context.Context) {
	c.mu.RLock()
	nodes, totals, rules := slices.Collect(maps.Values(c.nodes)), c.totals, c.rules
	c.mu.RUnlock()
	for _, n := range nodes {
		if ctx.Err() != nil {
			return
		}
		c.mu.RLock()
		outdated := n.decidedBy != c.rules
		c.mu.RUnlock()
		if outdated {
			c.decide(n, occasion{inBurst: true})
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range totals {
		// Every rule's status may change, because the count that ends here can start or end its hold.
		t.complete = true
		c.totalsChanged(t)
	}
	c.uncounted, c.synced = rules, true
	c.finishCount()
}

// finishCount tells the budget once every enforcing rule has been evaluated on every node, so that a slow rule's edit too
// is judged on the whole fleet. The caller holds the lock.
func (c *Controller) finishCount() {
	if c.uncounted == c.rules && len(c.slow[node.Gates].waiting)+len(c.slow[node.Publishers].waiting) == 0 {
		c.uncounted = nil
		c.Budget.Counted()
	}
}
