package reconcile

import (
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const statusInterval = time.Second

// StatusReport is a policy's status as the cache shows it, and as it should be.
type StatusReport[S any] struct {
	Policy       *pb.ObjectRef
	Live, Wanted S
}

// StatusWriter keeps statuses of type S current. It writes each at most once a second, only when it differs,
// and never onto a newer generation.
type StatusWriter[S any] struct {
	queue  *Queue
	render func(key string) (StatusReport[S], bool)

	mu       sync.Mutex
	statuses map[string]*pacedStatus
}

type pacedStatus struct {
	write Expectation
	// paused is set from a write until statusInterval after its result. touched is set if Touch was called during that
	// time.
	paused, touched bool
}

// NewStatusWriter returns a StatusWriter. It calls render just before each write, with none of its locks held. Render
// returns false if the status should not be written yet.
func NewStatusWriter[S any](queue *Queue, render func(key string) (StatusReport[S], bool)) *StatusWriter[S] {
	return &StatusWriter[S]{queue: queue, render: render, statuses: map[string]*pacedStatus{}}
}

// Touch marks a status as possibly changed, and is cheap. Call it for every new version of the policy too, because that
// is how the writer learns that its last write has reached the cache.
func (w *StatusWriter[S]) Touch(key string) {
	if w.due(key) {
		w.queue.Submit(w, key, Prompt)
	}
}

// TouchLater calls Touch after statusInterval. The status is not rendered before then.
func (w *StatusWriter[S]) TouchLater(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := w.statusOf(key)
	status.paused, status.touched = true, true
	w.resumeLater(key, status)
}

// Forget drops what is kept about a deleted policy.
func (w *StatusWriter[S]) Forget(key string) {
	w.queue.Withdraw(w, key)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.statuses, key)
}

func (w *StatusWriter[S]) statusOf(key string) *pacedStatus {
	if w.statuses[key] == nil {
		w.statuses[key] = &pacedStatus{}
	}
	return w.statuses[key]
}

// due reports whether a write may be made now. If it may not, the key is touched again when its pause ends.
func (w *StatusWriter[S]) due(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := w.statuses[key]
	if status != nil {
		status.touched = status.paused
	}
	return status == nil || !status.paused
}

// Take implements Source.
func (w *StatusWriter[S]) Take(key string) *pb.Action {
	if !w.due(key) {
		return nil
	}
	report, ok := w.render(key)
	if !ok {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	status := w.statusOf(key)
	status.write.Observe(report.Policy.GetResourceVersion())
	if status.write.Pending() || equality.Semantic.DeepEqual(report.Live, report.Wanted) {
		return nil
	}
	text, err := json.Marshal(report.Wanted)
	if err != nil {
		slog.Error("cannot encode a status", "policy", key, "error", err)
		return nil
	}
	status.write.Sent()
	status.paused = true
	return &pb.Action{Kind: &pb.Action_Status{Status: &pb.StatusAction{Policy: report.Policy, StatusJson: string(text)}}}
}

// Done implements Source.
func (w *StatusWriter[S]) Done(key string, result *pb.ApplyResponse) {
	if Failed(result) {
		slog.Warn("cannot write a status", "policy", key, "error", result.GetMessage())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if status := w.statuses[key]; status != nil && status.write.InFlight() {
		status.write.Answered(result)
		w.resumeLater(key, status)
	}
}

func (w *StatusWriter[S]) resumeLater(key string, status *pacedStatus) {
	time.AfterFunc(statusInterval, func() {
		w.mu.Lock()
		touched := status.touched
		status.paused, status.touched = false, false
		w.mu.Unlock()
		if touched {
			w.Touch(key)
		}
	})
}
