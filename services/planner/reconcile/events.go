package reconcile

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	eventsPerSecond = 20
	eventBurst      = 100
	// maxWaiting limits the length of each backlog. Dropping an Event loses little, because the same information is on
	// its object or in a status.
	maxWaiting = 2000
)

// EventRecorder queues Events for the executor. It drops them on a replica that is not the leader, so that a new leader
// does not repeat the Events of the old one.
type EventRecorder struct {
	queue   *Queue
	leading func() bool
	limit   *rate.Limiter

	mu      sync.Mutex
	waiting [backlogCount][]*pb.EventAction
}

// These are the backlogs, most important first. They are separate so that a flood of one type of Event neither delays
// nor displaces a more important one.
const (
	nodeWarning = iota
	otherWarning
	nodeNormal
	otherNormal
	backlogCount
)

func backlogOf(event *pb.EventAction) int {
	isNode := event.GetObject().GetKind() == "Node"
	switch {
	case event.GetWarning() && isNode:
		return nodeWarning
	case event.GetWarning():
		return otherWarning
	case isNode:
		return nodeNormal
	default:
		return otherNormal
	}
}

// NewEventRecorder returns an EventRecorder that sends through queue while leading returns true.
func NewEventRecorder(queue *Queue, leading func() bool) *EventRecorder {
	return &EventRecorder{queue: queue, leading: leading, limit: rate.NewLimiter(eventsPerSecond, eventBurst)}
}

// Normal records that something went as it should. It never blocks.
func (r *EventRecorder) Normal(object *pb.ObjectRef, reason, message string) {
	r.record(&pb.EventAction{Object: object, Reason: reason, Message: ClipMessage(message)})
}

// Warning records something that an operator should see. It never blocks.
func (r *EventRecorder) Warning(object *pb.ObjectRef, reason, message string) {
	r.record(&pb.EventAction{Object: object, Reason: reason, Message: ClipMessage(message), Warning: true})
}

func (r *EventRecorder) record(event *pb.EventAction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if backlog := &r.waiting[backlogOf(event)]; r.leading() && len(*backlog) < maxWaiting {
		// The time is set now because a more important Event may be sent before this one.
		event.Time = timestamppb.Now()
		*backlog = append(*backlog, event)
		r.submit()
	}
}

// next returns the index of the first backlog that has an Event waiting, or -1.
func (r *EventRecorder) next() int {
	return slices.IndexFunc(r.waiting[:], func(backlog []*pb.EventAction) bool { return len(backlog) > 0 })
}

// submit asks the queue to take the next Event. All Events share one key, so they are sent one at a time. The caller
// holds the lock.
func (r *EventRecorder) submit() {
	switch r.next() {
	case -1:
	case nodeWarning, otherWarning:
		r.queue.Submit(r, "", Prompt)
	default:
		r.queue.Submit(r, "", Background)
	}
}

func (r *EventRecorder) resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.submit()
}

// Take implements Source.
func (r *EventRecorder) Take(string) *pb.Action {
	r.mu.Lock()
	defer r.mu.Unlock()
	backlogIndex := r.next()
	if backlogIndex < 0 {
		return nil
	}
	if !r.limit.Allow() {
		time.AfterFunc(time.Second/eventsPerSecond, r.resume)
		return nil
	}
	backlog := r.waiting[backlogIndex]
	event := backlog[0]
	backlog[0], r.waiting[backlogIndex] = nil, backlog[1:]
	return &pb.Action{Kind: &pb.Action_Event{Event: event}}
}

// Done implements Source. An Event is tried once.
func (r *EventRecorder) Done(_ string, result *pb.ApplyResponse) {
	if Failed(result) {
		slog.Warn("cannot create an Event", "error", result.GetMessage())
	}
	r.resume()
}
