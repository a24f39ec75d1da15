// Package events sends Kubernetes Events, slowly and behind everything else.
package events

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/status"
)

const (
	perSecond = 20
	burst     = 100
	// maxWaiting bounds the backlog. What an Event would say is also on its object or in a status.
	maxWaiting = 2000
)

// Recorder queues Events. On a replica that does not dispatch it drops them,
// so that a new leader does not repeat what the old one said.
type Recorder struct {
	queue   *dispatch.Queue
	leading func() bool
	limit   *rate.Limiter

	mu      sync.Mutex
	waiting []*pb.EventAction
}

// NewRecorder returns a Recorder that sends through queue while leading says so.
func NewRecorder(queue *dispatch.Queue, leading func() bool) *Recorder {
	return &Recorder{queue: queue, leading: leading, limit: rate.NewLimiter(perSecond, burst)}
}

// Normal records that something went as it should. It never blocks.
func (r *Recorder) Normal(object *pb.ObjectRef, reason, message string) {
	r.record(&pb.EventAction{Object: object, Reason: reason, Message: status.Clip(message)})
}

// Warning records something that an operator should see. It never blocks.
func (r *Recorder) Warning(object *pb.ObjectRef, reason, message string) {
	r.record(&pb.EventAction{Object: object, Reason: reason, Message: status.Clip(message), Warning: true})
}

func (r *Recorder) record(event *pb.EventAction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leading() && len(r.waiting) < maxWaiting {
		r.waiting = append(r.waiting, event)
		r.submit()
	}
}

// submit uses one key for all Events, so they go out one at a time and in order.
func (r *Recorder) submit() { r.queue.Submit(r, "", dispatch.Background) }

// Take implements dispatch.Source.
func (r *Recorder) Take(string) *pb.Action {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		return nil
	}
	if !r.limit.Allow() {
		time.AfterFunc(time.Second/perSecond, r.submit)
		return nil
	}
	event := r.waiting[0]
	r.waiting[0], r.waiting = nil, r.waiting[1:]
	return &pb.Action{Kind: &pb.Action_Event{Event: event}}
}

// Done implements dispatch.Source. An Event is tried once.
func (r *Recorder) Done(_ string, result *pb.ApplyResponse) {
	if dispatch.Failed(result) {
		slog.Warn("cannot create an Event", "error", result.GetMessage())
	}
	r.submit()
}
