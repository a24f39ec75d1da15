package fleet

import (
	"context"
	"maps"
	"slices"
	"time"
)

// sweepDelay lets the rules of one `kubectl apply` arrive together, so that a node gets one patch for all.
const sweepDelay = 50 * time.Millisecond

func (f *Fleet) askForSweep() {
	if f.listed && f.rules != nil {
		select {
		case f.sweep <- struct{}{}:
		default:
		}
	}
}

func (f *Fleet) runSweeps(ctx context.Context) {
	for {
		select {
		case <-f.sweep:
		case <-ctx.Done():
			return
		}
		if f.Synced() {
			time.Sleep(sweepDelay)
		}
		f.sweepAll(ctx)
	}
}

// sweepAll replans every node under new rules. It takes the lock for one node at
// a time, so a node that fails meanwhile does not wait for the rest.
func (f *Fleet) sweepAll(ctx context.Context) {
	f.mu.RLock()
	nodes, tallies := slices.Collect(maps.Values(f.nodes)), f.tallies
	f.mu.RUnlock()
	for _, n := range nodes {
		if ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		if n.decidedBy != f.rules {
			f.replan(n)
		}
		f.mu.Unlock()
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range tallies {
		if !t.complete {
			t.complete = true
			f.admitHeld(t)
			f.config.Counted(t.rule.ID)
		}
	}
	f.swept = true
}
