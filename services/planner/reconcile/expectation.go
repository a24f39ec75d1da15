package reconcile

import (
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// Expectation follows one object's write from when it is sent until the cache shows it. Deciding again
// before that would only repeat the write. Its zero value expects nothing, and its owner's lock guards it.
type Expectation struct {
	// cached is the object's version as last observed, or empty while the cache has no such object.
	cached string
	// awaited is a version that the executor has seen. Where it gave none, as after a delete, any change will do.
	awaited                        string
	inFlight, awaitsCache, changed bool
	failure                        *pb.ApplyResponse
}

// Sent notes that a write has gone to the executor.
func (e *Expectation) Sent() { e.inFlight, e.changed = true, false }

// Answered takes the result of that write.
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

// Observe takes the version that the cache has now, or the empty string if it has no such object.
func (e *Expectation) Observe(version string) {
	e.changed, e.cached = e.changed || version != e.cached, version
	shown := e.changed
	if e.awaited != "" && version != "" {
		shown = !kube.IsOlder(version, e.awaited)
	}
	// Once shown, the awaited version is forgotten, since a restore of etcd can take versions back for good.
	e.awaitsCache = e.awaitsCache && !shown
}

// Relisted ends the wait for the cache. A new listing may have missed both the write and its undoing.
func (e *Expectation) Relisted() { e.awaitsCache = false }

// InFlight reports whether a write has been sent and not answered.
func (e *Expectation) InFlight() bool { return e.inFlight }

// Pending reports whether the object may differ from the cache because of our write.
func (e *Expectation) Pending() bool { return e.inFlight || e.awaitsCache }

// Failure returns the last result if that was a fault, and otherwise nil.
func (e *Expectation) Failure() *pb.ApplyResponse { return e.failure }

// ForgetFailure is for when the write that failed is no longer wanted.
func (e *Expectation) ForgetFailure() { e.failure = nil }

// Failed reports whether a result is a fault to show, and not just the world having moved on.
func Failed(result *pb.ApplyResponse) bool {
	return result.GetOutcome() == pb.Outcome_OUTCOME_REFUSED || result.GetOutcome() == pb.Outcome_OUTCOME_FAILED
}

func willBeRetried(result *pb.ApplyResponse) bool {
	return Failed(result) || result.GetOutcome() == pb.Outcome_OUTCOME_STALE
}
