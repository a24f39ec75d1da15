package sriov

import (
	"context"
	"errors"
	"time"
)

// abandonedWrite is a write that is still in the kernel, though its Apply has returned.
type abandonedWrite struct {
	name, value string
	started     time.Time
}

// write makes one write to sysfs. That cannot be interrupted, so after HangTimeout it is left to run on.
//
// Recent kernels change every adapter's count under one lock. If that write hangs on one adapter, the same write to
// another then hangs too, and is reported in the same way.
func (c *change) write(ctx context.Context, name, value string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h, started, done := c.host, time.Now(), make(chan struct{})
	c.result.Wrote = true
	var err, failure error
	go func() {
		defer close(done)
		err = h.options.Write(name, value)
	}()
	select {
	case <-done:
		if err != nil {
			return problemf(WriteFailed, "setting %q: %v", value, err)
		}
		return nil
	case <-ctx.Done():
		failure = ctx.Err()
	case <-time.After(h.options.HangTimeout):
		failure = h.hungProblem(name, value)
	}
	c.abandoned = done
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writing[c.Address] = abandonedWrite{name, value, started}
	return failure
}

// release unlocks the adapter, once no write to it is left in the kernel.
func (c *change) release() {
	if c.abandoned == nil {
		c.record.unlock()
		return
	}
	go func() {
		<-c.abandoned
		c.host.mu.Lock()
		defer c.host.mu.Unlock()
		delete(c.host.writing, c.Address)
		c.record.unlock()
	}()
}

func (h *Host) pendingWrite(adapter string) *Problem {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch w, pending := h.writing[adapter]; {
	case !pending:
		return nil
	case time.Since(w.started) < h.options.HangTimeout:
		return errLocked
	default:
		return h.hungProblem(w.name, w.value)
	}
}

func (h *Host) hungProblem(name, value string) *Problem {
	return problemf(Hung, "writing %q to %s has not returned within %s", value, name, h.options.HangTimeout)
}

// writeToBus writes a function's address to a file that all devices share, and waits for the effect.
func (c *change) writeToBus(ctx context.Context, name, address string, patience time.Duration, done func(Function) bool) (bool, error) {
	if lock := c.host.busFiles; lock != nil {
		lock.Lock()
		defer lock.Unlock()
	}
	if err := c.write(ctx, name, address); err != nil {
		return false, err
	}
	_, ok, err := c.awaitFunction(ctx, address, patience, done)
	return ok, err
}

func hasReason(err error, reason Reason) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Reason == reason
}
