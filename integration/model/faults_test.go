package model

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// fault is what befalls one request.
type fault string

const (
	conflict     fault = "meets a 409"
	throttled    fault = "meets a 429"
	failed       fault = "meets a 500"
	timesOut     fault = "times out"
	raced        fault = "is raced by a taint writer"
	landsUnheard fault = "lands but reports a 500"
	landsLate    fault = "reports a 504 and lands later"
	crashesAfter fault = "is the last before a crash"
	refused      fault = "is refused"
)

var (
	readFaults  = []fault{throttled, failed, timesOut}
	writeFaults = []fault{conflict, throttled, failed, timesOut, raced, landsUnheard, landsLate, crashesAfter}

	errUnreachable = errors.New("the API server cannot be reached")
	errInternal    = apierrors.NewInternalError(errors.New("injected"))
)

const (
	// lateBy is how long after its answer a write may be applied, and how long a request hangs if its caller lets it.
	lateBy = 12 * time.Second
	// recovery covers the longest back-off, and the wait before a write with an uncertain result counts as lost.
	recovery = 90 * time.Second
	// longestBackOff includes a try that is timing out.
	longestBackOff = 45 * time.Second
)

// traffic is a sort of request. Events, and renewals of the Lease that note nothing, are none.
type traffic string

const (
	reads      traffic = "read"
	writes     traffic = "write"
	leaseNotes traffic = "note in the Lease"
)

// The Lease notes the closings that are under way, and the recent removals and deletions.
const (
	closingsAnnotation = "nodemuster.io/closings"
	recentAnnotation   = "nodemuster.io/recent"
)

func (q *request) traffic() traffic {
	switch {
	case q.resource == "leases" && (bytes.Contains(q.body, []byte(closingsAnnotation)) || bytes.Contains(q.body, []byte(recentAnnotation))):
		return leaseNotes
	case q.resource == "leases", q.resource == "events":
		return ""
	case q.Method == http.MethodGet:
		return reads
	default:
		return writes
	}
}

// trap is a fault that waits for a request.
type trap struct {
	fault fault
	on    traffic
	// spare is how many requests it lets by first.
	spare int
}

func (w *world) serveWithFaults(q *request) (*http.Response, error) {
	if q.from.stalled && time.Now().Before(q.from.cutOffUntil) {
		if w.hang(q, time.Until(q.from.cutOffUntil)); q.Context().Err() != nil {
			return nil, errUnreachable
		}
	}
	// After a violation two planners may fight for ever, with the clock standing still.
	if q.from.dead || w.violation != "" || time.Now().Before(q.from.cutOffUntil) {
		return nil, errUnreachable
	}
	if q.Method != http.MethodGet && q.resource != "leases" && !w.reportsMemory(q) {
		w.writes++
	}
	switch w.faultFor(q) {
	case conflict:
		return nil, errConflict
	case throttled:
		return nil, apierrors.NewTooManyRequests("injected", 0)
	case failed:
		return nil, errInternal
	case refused:
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: q.resource}, q.name, errors.New("injected"))
	case timesOut:
		w.hang(q, lateBy)
		return nil, apierrors.NewTimeoutError("injected", 0)
	case raced:
		if n := w.nodes[q.name]; n != nil && q.resource == "nodes" {
			w.tamper(n, foreignTaint, time.Now().Format("150405.000"))
		}
	case landsUnheard:
		_, _ = w.serve(q)
		return nil, errInternal
	case landsLate:
		// No read can vouch for a delete that is held up after it, so those are only lost.
		if q.Method != http.MethodDelete {
			q.late = true
			if q.resource == "nodes" && q.URL.Query().Get("timeout") != "10s" {
				w.failf("a patch that sets no timeout may land a minute late")
			}
			time.AfterFunc(lateBy, func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				_, _ = w.serve(q) //nolint:bodyclose // It is in memory.
			})
		}
		return nil, apierrors.NewTimeoutError("injected", 0)
	case crashesAfter:
		defer w.crash(q.from)
	}
	return w.serve(q)
}

func (w *world) hang(q *request, atMost time.Duration) {
	w.unlocked(func() {
		select {
		case <-q.Context().Done():
		case <-time.After(atMost):
		}
	})
}

// reportsMemory picks out the statuses that a restart rightly changes. A policy that may record
// nothing forgets the bindings, baselines and boots that it saw, and so does a gate on a node whose record is damaged.
// An Event may follow from that gate's status, and a cleanup policy's status may say why it waits for another policy.
// The wait for a rebooted node's drivers starts again too.
func (w *world) reportsMemory(q *request) bool {
	forgetful := slices.ContainsFunc(w.rules[v1alpha1.KindCleanupPolicy].now(), func(r rule) bool { return !r.enforces() })
	gate, _ := w.find(v1alpha1.KindReadinessRule, q.name)
	damaged := w.countNodes(func(_ *node, s *state) bool { return s.damaged }) > 0
	return q.resource == "cleanuppolicies" && forgetful || q.resource == "events" && damaged ||
		q.resource == "readinessrules" && (gate.dryRun || damaged || w.health.mayAwaitDrivers())
}

func (w *world) faultFor(q *request) fault {
	if n := w.nodes[q.name]; n != nil && n.curse != "" && q.resource == "nodes" && q.traffic() == writes {
		return n.curse
	}
	i := slices.IndexFunc(w.traps, func(t trap) bool { return t.on == q.traffic() })
	if i < 0 {
		return ""
	}
	if w.traps[i].spare--; w.traps[i].spare >= 0 {
		return ""
	}
	sprung := w.traps[i].fault
	w.traps = slices.Delete(w.traps, i, i+1)
	w.logf("  %s %s %s", q.Method, q.URL.Path, sprung)
	w.trouble(lateBy+5*time.Second, recovery)
	return sprung
}
