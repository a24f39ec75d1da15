// Package status writes policies' statuses: at most once a second each, only
// when they differ, and never onto a newer generation.
package status

import (
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
)

const interval = time.Second

// Report is a policy's status as the cache shows it, and as it should be.
type Report[S any] struct {
	Policy       *pb.ObjectRef
	Live, Wanted S
}

// Writer keeps statuses of type S current.
type Writer[S any] struct {
	queue  *dispatch.Queue
	render func(key string) (Report[S], bool)

	mu      sync.Mutex
	written map[string]*lastWrite
}

type lastWrite struct {
	version string
	// resting is set for the interval after the write, and touched by a Touch within it.
	resting, touched bool
}

// NewWriter returns a Writer. It calls render, with none of its locks held, just
// before each write. Render returns false when there is nothing to say yet.
func NewWriter[S any](queue *dispatch.Queue, render func(key string) (Report[S], bool)) *Writer[S] {
	return &Writer[S]{queue: queue, render: render, written: map[string]*lastWrite{}}
}

// Touch says that a status may have changed. It is cheap. Call it on every new version of the policy too.
func (w *Writer[S]) Touch(key string) {
	if w.due(key) {
		w.queue.Submit(w, key, dispatch.Prompt)
	}
}

// TouchLater is Touch after one interval, in which the status is not rendered.
func (w *Writer[S]) TouchLater(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, found := w.written[key]
	if !found {
		last = &lastWrite{}
		w.written[key] = last
	}
	last.resting, last.touched = true, true
	w.endRest(key, last)
}

// Forget drops what is kept about a deleted policy.
func (w *Writer[S]) Forget(key string) {
	w.queue.Withdraw(w, key)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.written, key)
}

// due reports whether a write may be made now. If it may not, the key is touched again when its interval ends.
func (w *Writer[S]) due(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, found := w.written[key]
	if found {
		last.touched = last.resting
	}
	return !found || !last.resting
}

// lags reports whether a version is from before the last write. Once the cache has shown that
// write its version is forgotten, since a restore of etcd can take versions back for good.
func (w *Writer[S]) lags(key, version string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, found := w.written[key]
	if found && !kube.IsOlder(version, last.version) {
		last.version = ""
	}
	return found && last.version != ""
}

// Take implements dispatch.Source.
func (w *Writer[S]) Take(key string) *pb.Action {
	if !w.due(key) {
		return nil
	}
	report, ok := w.render(key)
	if !ok || w.lags(key, report.Policy.GetResourceVersion()) || equality.Semantic.DeepEqual(report.Live, report.Wanted) {
		return nil
	}
	text, err := json.Marshal(report.Wanted)
	if err != nil {
		slog.Error("cannot encode a status", "policy", key, "error", err)
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written[key] = &lastWrite{resting: true}
	return &pb.Action{Kind: &pb.Action_Status{Status: &pb.StatusAction{Policy: report.Policy, StatusJson: string(text)}}}
}

// Done implements dispatch.Source.
func (w *Writer[S]) Done(key string, result *pb.ApplyResponse) {
	if dispatch.Failed(result) {
		slog.Warn("cannot write a status", "policy", key, "error", result.GetMessage())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	last, found := w.written[key]
	if !found {
		return
	}
	last.version = result.GetResourceVersion()
	w.endRest(key, last)
}

func (w *Writer[S]) endRest(key string, last *lastWrite) {
	time.AfterFunc(interval, func() {
		w.mu.Lock()
		touched := last.touched
		last.resting, last.touched = false, false
		w.mu.Unlock()
		if touched {
			w.Touch(key)
		}
	})
}
