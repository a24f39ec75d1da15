package eni

import (
	"context"
	"net/netip"
	"slices"
	"time"
)

// finish returns what is known now, and the most useful of the errors.
func (j *job) finish(ctx context.Context, errs []error) (Result, error) {
	var result Result
	if j.view.instance == nil || j.view.terminated() {
		return result, mostUseful(errs)
	}
	for _, n := range j.changes.over(j.view).nics {
		if n.owner != j.owner || !n.attachedToOwner() || n.attachment.detaching {
			continue
		}
		subnet, err := j.subnets.get(ctx, n.subnetID)
		if err != nil {
			return Result{}, mostUseful(append(errs, err))
		}
		result.Attached = append(result.Attached, Interface{ID: n.id, MAC: n.mac, Address: netip.PrefixFrom(n.address, subnet.cidr.Bits())})
	}
	return result, mostUseful(errs)
}

// precedence lists first what a person must fix. InstanceLimit comes last, so that it is reported only when nothing else
// is left to do, and the caller can retry at leisure.
var precedence = []Reason{Invalid, InstanceGone, MissingRight, WrongZone, Conflict, SubnetFull, Refused, Throttled, NotYetConsistent, Unavailable, InstanceLimit}

// mostUseful returns a copy of one of the errors, since a batch gives the same error to all its callers.
func mostUseful(errs []error) error {
	var best *Error
	for _, err := range errs {
		if err == nil {
			continue
		}
		if e := asError(err); best == nil || slices.Index(precedence, e.Reason) < slices.Index(precedence, best.Reason) {
			best = e
		}
	}
	if best == nil {
		return nil
	}
	chosen := *best
	if chosen.Reason == NotYetConsistent {
		wait, _ := shortestWait(errs)
		chosen.RetryAfter = max(wait, lastPoll)
	}
	return &chosen
}

// shortestWait reports whether any of the errors may pass, and how soon the first of those may.
func shortestWait(errs []error) (wait time.Duration, found bool) {
	for _, err := range errs {
		if mayPass(err) && (!found || asError(err).RetryAfter < wait) {
			wait, found = asError(err).RetryAfter, true
		}
	}
	return wait, found
}
