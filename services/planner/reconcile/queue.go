package reconcile

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/wake"
)

// Source makes the actions for one sort of object. It must be comparable.
// Its methods are called with no lock of the Queue held, so they may call Submit.
type Source interface {
	// Take decides now what to do to the object, or returns nil for nothing. It must not block.
	Take(key string) *pb.Action
	// Done gives the result of each action taken, before the next Take of that key.
	// After a stale, refused or failed one the key is taken again, with back-off.
	Done(key string, result *pb.ApplyResponse)
}

// Priority is a priority. A lane is served only while those before it are empty.
type Priority int

const (
	// Urgent closes a gate on a node in use. It does not wait for the window.
	Urgent Priority = iota
	// Prompt is for work that is small, or that somebody is waiting on.
	Prompt
	// Bulk is for changes to nodes, which come a fleet at a time.
	Bulk
	// Objects is for changes to anything else. There may be many times more of those than there are nodes.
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

// Queue holds the keys that need an action. It fills on every replica; Run drains it on the leader.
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

// Submit asks for source.Take(key) to be called. Asking again while it waits
// can only raise its lane, and only becoming Urgent cuts a back-off short.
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

// Withdraw forgets a key that needs nothing any more, and its back-off.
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

// finish ends an item's flight. The caller holds the lock.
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
		it.priority = max(it.priority, Background) // What keeps failing must not crowd out what has not been tried.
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
