package sriov

import (
	"context"
	"strings"
)

// Request asks for one adapter to be configured.
type Request struct {
	// Address is the PCI address of the physical function.
	Address string
	Want    Want
	// AllowDisruption permits a Disruptive change. Even so, none is made while a function is in use.
	AllowDisruption bool
}

// Result is what came of a Request.
type Result struct {
	// State is the last that was read, and Plan is what remains to be done from there. Both are zero if nothing could be
	// read. If Err is Hung or the context's, they are from before the write that was cut short.
	State State
	Plan  Plan
	// Wrote is true if a write to sysfs was started.
	Wrote bool
	// Err is nil if the adapter is as wanted. Otherwise it is a *Problem or the context's error.
	Err error
}

// Apply brings an adapter to what is wanted, as far as the request allows. It writes nothing to an adapter that is
// UpToDate, and takes up a change that was interrupted at any point. It starts no write after ctx has ended.
func (h *Host) Apply(ctx context.Context, request Request) Result {
	c := &change{host: h, Request: request}
	c.result.Err = c.run(ctx)
	return c.result
}

// change is one call of Apply.
type change struct {
	Request

	host   *Host
	record record
	result Result
	// abandoned is set if a write is no longer waited for, and is closed when that returns.
	abandoned <-chan struct{}
}

func (c *change) run(ctx context.Context) error {
	// The first reading needs no lock, so that a refusal leaves no file behind.
	state, err := c.host.Read(ctx, c.Address)
	if err != nil {
		return err
	}
	c.observe(state)
	if err := c.mayProceed(); err != nil || c.result.Plan.Verdict == UpToDate {
		return err
	}
	if c.record, err = lockRecord(c.host.root, c.Address); err != nil {
		return err
	}
	defer c.release()

	// The adapter's MTU comes first, so that no function is removed for a change that then fails there.
	for _, step := range []func(context.Context, difference) error{c.raiseAdapterMTU, c.removeVFs, c.createVFs, c.configureVFs} {
		if err := c.refresh(ctx); err != nil {
			return err
		}
		if err := c.mayProceed(); err != nil {
			return err
		}
		if err := step(ctx, differenceOf(c.result.State, c.Want)); err != nil {
			if c.abandoned == nil {
				_ = c.refresh(ctx) // The step's error says more than this one would.
			}
			return err
		}
	}
	return c.finish(ctx)
}

func (c *change) observe(state State) { c.result.State, c.result.Plan = state, Compare(state, c.Want) }

// refresh reads the adapter again. A reading can fail for a moment, as when udev renames an interface.
func (c *change) refresh(ctx context.Context) error {
	_, err := c.awaitState(ctx, func(State) bool { return true })
	return err
}

func (c *change) mayProceed() error {
	switch plan := c.result.Plan; {
	case plan.Verdict == Impossible:
		return plan.Problem
	case plan.Verdict == Disruptive && !c.AllowDisruption:
		return problemf(NeedsDisruption, "it would be disruptive to %s", strings.Join(plan.Changes, ", and "))
	case len(plan.WaitFor) > 0:
		return problemf(InUse, "%s", plan.Waiting())
	}
	return nil
}

// finish reads back the whole adapter, and clears the record if nothing is left to do.
func (c *change) finish(ctx context.Context) error {
	if err := c.refresh(ctx); err != nil {
		return err
	}
	state := c.result.State
	if !differenceOf(state, c.Want).isEmpty() {
		if err := c.mayProceed(); err != nil {
			return err
		}
		return problemf(NotApplied, "it remains to %s", strings.Join(c.result.Plan.Changes, ", and "))
	}
	if err := c.record.clear(); err != nil {
		return err
	}
	state.Unfinished = nil
	c.observe(state)
	return nil
}

// begin records that the functions are about to be set up for this Want.
func (c *change) begin() error {
	if c.result.State.isUnfinished(c.Want) {
		return nil
	}
	if err := c.record.clear(); err != nil {
		return err
	}
	return c.record.set(c.Want)
}
