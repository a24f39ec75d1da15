package sriov

import (
	"context"
	"time"
)

// awaitState reads the adapter until it passes a test, and reports whether it did so within SettleTimeout.
func (c *change) awaitState(ctx context.Context, passes func(State) bool) (bool, error) {
	return poll(ctx, c.host.options.SettleTimeout, func() (bool, error) {
		state, err := c.host.readState(ctx, c.Address)
		if err != nil {
			return false, err
		}
		c.observe(state)
		return passes(state), nil
	})
}

// awaitFunction is like awaitState for one virtual function, and also returns its last reading.
func (c *change) awaitFunction(ctx context.Context, address string, patience time.Duration, passes func(Function) bool) (f Function, passed bool, err error) {
	passed, err = poll(ctx, patience, func() (_ bool, err error) {
		f, err = readInTime(ctx, c.host, c.Address, func() (Function, error) {
			// The whole adapter was searched for upper devices a moment ago, and one that is newer carries no traffic
			// unless the interface is up.
			r := newReader(c.host.root)
			r.skipDown = true
			return r.virtualFunction(address), nil
		})
		return err == nil && passes(f), err
	})
	return f, passed, err
}

// poll repeats a check until it passes or the time is up. An error that may pass is returned only if it lasts.
func poll(ctx context.Context, patience time.Duration, check func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		// The clock is read first, so that a process which was paused looks once more before it gives up.
		late := time.Now().After(deadline)
		passed, err := check()
		if passed || late || err != nil && !hasReason(err, Unreadable) && !hasReason(err, Busy) {
			return passed, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
