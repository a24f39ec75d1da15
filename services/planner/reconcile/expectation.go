package reconcile

import (
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// Expectation tracks a write to one object from when it is sent until the cache shows it. A controller that decided
// again before then would only repeat the write. The zero value expects nothing. It is not safe for concurrent use, so
// its owner must guard it with a lock.
type Expectation struct {
	// cached is the object's version as last observed, or empty while the cache has no such object.
	cached string
	// awaited is the resourceVersion that the executor reported, which the cache must reach. If there is none, as after
	// a delete, any change in the cache ends the wait.
	awaited                        string
	inFlight, awaitsCache, changed bool
	failure                        *pb.ApplyResponse
}

// Sent notes that a write has gone to the executor.
func (e *Expectation) Sent() { e.inFlight, e.changed = true, false }

// Answered records the executor's result for that write.
func (e *Expectation) Answered(result *pb.ApplyResponse) {
	e.inFlight, e.awaited, e.failure = false, result.GetResourceVersion(), nil
	if Failed(result) {
		e.failure = result
	}
	if result.GetOutcome() == pb.Outcome_OUTCOME_GONE {
		e.awaited = ""
	}
	e.awaitsCache = e.awaited != "" || !willBeRetried(result)
	e.Observe(e.cached)
}

// Observe records the resourceVersion that the cache has now, or "" if the object is not in the cache.
func (e *Expectation) Observe(version string) {
	e.changed, e.cached = e.changed || version != e.cached, version
	shown := e.changed
	if e.awaited != "" && version != "" {
		shown = !kube.IsOlder(version, e.awaited)
	}
	// Once the wait has ended it never starts again for the same write. A restore of etcd can make resourceVersions go
	// backwards, and the awaited one might then never be reached.
	e.awaitsCache = e.awaitsCache && !shown
}

// Relisted ends the wait for the cache after a new listing. The watch may have missed both the write and a later change
// that undid it.
func (e *Expectation) Relisted() { e.awaitsCache = false }

// InFlight reports whether a write has been sent and not answered.
func (e *Expectation) InFlight() bool { return e.inFlight }

// Pending reports whether the object may differ from the cache because of our write.
func (e *Expectation) Pending() bool { return e.inFlight || e.awaitsCache }

// Failure returns the result of the last write if it failed, and otherwise nil.
func (e *Expectation) Failure() *pb.ApplyResponse { return e.failure }

// ForgetFailure clears the failure. Call it when the write that failed is no longer wanted.
func (e *Expectation) ForgetFailure() { e.failure = nil }

// Failed reports whether a result is an error that users should see. A write that was skipped because its object had
// changed or gone is not one.
func Failed(result *pb.ApplyResponse) bool {
	return result.GetOutcome() == pb.Outcome_OUTCOME_REFUSED || result.GetOutcome() == pb.Outcome_OUTCOME_FAILED
}

func willBeRetried(result *pb.ApplyResponse) bool {
	return Failed(result) || result.GetOutcome() == pb.Outcome_OUTCOME_STALE
}
