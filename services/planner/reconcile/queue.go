package reconcile

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/wake"
)

// Source makes the actions for one type of object. It is used as a map key, so it must be comparable. The Queue calls
// its methods with no lock held, so they may call Submit.
type Source interface {
	// Take returns the action that an object needs now, or nil if it needs none. It must not block.
	Take(key string) *pb.Action
	// Done receives the result of each action, before the next Take of that key. If the action was stale, refused or
	// failed, the key is taken again after a back-off.
	Done(key string, result *pb.ApplyResponse)
}

// Priority orders the keys in the queue. A key is served only when no key of an earlier priority is waiting.
type Priority int

const (
	// Urgent is for closing a gate on a node that is in use. Such an action may exceed the window.
	Urgent Priority = iota
	// Prompt is for work that is small, or that somebody is waiting on.
	Prompt
	// Bulk is for other changes to nodes, which often affect the whole fleet at once.
	Bulk
	// Objects is for changes to objects other than nodes, which may far outnumber the nodes.
	Objects
	// Background is for retries, and for Events that are not warnings.
	Background
	// Idle is for bookkeeping that nobody is waiting on.
	Idle
	priorityCount
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 25 * time.Second
)

type itemID struct {
	source Source
	key    string
}

// item is a key that is queued, in flight or backing off.
type item struct {
	itemID

	priority Priority
	queued   *list.Element
	retry    *time.Timer
	inFlight bool
	// dirty is set when the key is submitted while in flight.
	dirty   bool
	backoff time.Duration
}

// Queue holds the keys that need an action. Every replica fills its queue, but only the leader calls Run to drain it.
type Queue struct {
	mu      sync.Mutex
	items   map[itemID]*item
	waiting [priorityCount]list.List
	load    load
	wake    wake.Signal
}

// NewQueue returns an empty Queue that will keep about window actions in flight.
func NewQueue(window int) *Queue {
	return &Queue{items: map[itemID]*item{}, load: load{window: window}, wake: wake.NewSignal()}
}

// Submit asks for source.Take(key) to be called. Submitting a key that is already waiting can raise its priority but
// never lowers it. A key that is backing off keeps waiting, unless it is raised to Urgent.
func (q *Queue) Submit(source Source, key string, priority Priority) {
	q.mu.Lock()
	defer q.mu.Unlock()
	id := itemID{source, key}
	it, known := q.items[id]
	switch {
	case !known:
		it = &item{itemID: id, priority: priority}
		q.items[id] = it
		q.push(it)
	case it.inFlight:
		it.dirty, it.priority = true, priority
	case priority < it.priority && (it.queued != nil || priority == Urgent):
		q.unlink(it)
		it.priority = priority
		q.push(it)
	}
}

// Withdraw removes a key that no longer needs an action, and resets its back-off. It does nothing while the key is in
// flight.
func (q *Queue) Withdraw(source Source, key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if it, known := q.items[itemID{source, key}]; known && !it.inFlight {
		q.unlink(it)
		delete(q.items, it.itemID)
	}
}

// Len counts the keys that are queued, in flight or backing off.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

func (q *Queue) push(it *item) {
	it.queued = q.waiting[it.priority].PushBack(it)
	q.wake.Notify()
}

func (q *Queue) unlink(it *item) {
	if it.queued != nil {
		q.waiting[it.priority].Remove(it.queued)
	}
	if it.retry != nil {
		it.retry.Stop()
	}
	it.queued, it.retry = nil, nil
}

// batchIsDue reports whether a batch should be made now.
func (q *Queue) batchIsDue() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting[Urgent].Len()+q.waiting[Prompt].Len() > 0 || q.load.shouldSend(q.waiting[Bulk].Len()+q.waiting[Objects].Len()+q.waiting[Idle].Len())
}

// pop returns the next item that there is room for, and marks it in flight.
func (q *Queue) pop() (*item, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for priority := range priorityCount {
		if front := q.waiting[priority].Front(); front != nil && q.load.hasRoom(priority) {
			it := front.Value.(*item)
			q.unlink(it)
			it.inFlight, it.dirty = true, false
			q.load.recent++
			return it, true
		}
	}
	return nil, false
}

// finish handles an item that is no longer in flight, by retrying it, queueing it again or forgetting it. The caller
// holds the lock.
func (q *Queue) finish(it *item, retry bool) {
	it.inFlight = false
	switch {
	case retry:
		q.backOff(it)
	case it.dirty:
		it.backoff = 0
		q.push(it)
	default:
		delete(q.items, it.itemID)
	}
	q.wake.Notify()
}

func (q *Queue) backOff(it *item) {
	if it.backoff > 0 && it.priority != Urgent {
		// A key that keeps failing must not delay keys that have not been tried yet.
		it.priority = max(it.priority, Background)
	}
	it.backoff = min(max(2*it.backoff, minBackoff), maxBackoff)
	var timer *time.Timer
	timer = time.AfterFunc(wait.Jitter(it.backoff, 0.2), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if it.retry == timer {
			it.retry = nil
			q.push(it)
		}
	})
	it.retry = timer
}
