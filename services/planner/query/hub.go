package query

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/fleet"
)

// gather is how long changes collect before watchers hear of them. A patch that a change
// causes is on its way by then, so that watchers do not compete with it.
const gather = 50 * time.Millisecond

// hub turns the fleet's hints that a node may have changed into news for each watcher.
// With no watcher it holds nothing.
type hub struct {
	index   *index
	wake    chan struct{}
	stopped chan struct{}

	// mu is taken before the fleet's lock, and hinting after.
	mu       sync.Mutex
	watchers sets.Set[*watcher]
	// nodes is the fleet as watchers know it. A new watcher starts from here, and not from the
	// fleet itself, so that every later difference is one that it is told of.
	nodes map[string]*sighting

	hinting sync.Mutex
	// hints is nil with no watcher.
	hints sets.Set[string]
}

// sighting is a node at one moment.
type sighting struct {
	fleet.View

	at time.Time
}

func (h *hub) init(index *index) {
	h.index, h.wake, h.stopped, h.watchers = index, make(chan struct{}, 1), make(chan struct{}), sets.New[*watcher]()
}

func (h *hub) note(name string) {
	h.hinting.Lock()
	defer h.hinting.Unlock()
	if h.hints != nil {
		h.hints.Insert(name)
		signal(h.wake)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (h *hub) swapHints(next sets.Set[string]) sets.Set[string] {
	h.hinting.Lock()
	defer h.hinting.Unlock()
	taken := h.hints
	h.hints = next
	return taken
}

func (h *hub) run(ctx context.Context) {
	defer close(h.stopped)
	for {
		select {
		case <-h.wake:
		case <-ctx.Done():
			return
		}
		time.Sleep(gather)
		h.mu.Lock()
		if len(h.watchers) > 0 {
			h.publish(h.swapHints(sets.New[string]()).UnsortedList())
		}
		h.mu.Unlock()
	}
}

// publish looks at some nodes, and tells every watcher of those that differ.
func (h *hub) publish(names []string) {
	var changed []string
	now := time.Now()
	for name, view := range h.index.read(names) {
		before, after := h.nodes[name], &sighting{*view, now}
		if before == nil && view.Node != nil || before != nil && (view.Node == nil || before.differs(after)) {
			changed = append(changed, name)
		}
		if h.nodes[name] = after; view.Node == nil {
			delete(h.nodes, name)
		}
	}
	for w := range h.watchers {
		w.tell(changed, len(h.nodes))
	}
}

// join returns a watcher, and the names of all the nodes that there are.
func (h *hub) join() (*watcher, []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	hints := h.swapHints(sets.New[string]())
	if len(h.watchers) == 0 {
		h.nodes = map[string]*sighting{}
		h.publish(h.index.fleet.Names())
	}
	h.publish(hints.UnsortedList())
	w := &watcher{wake: make(chan struct{}, 1), news: sets.New[string]()}
	h.watchers.Insert(w)
	return w, slices.Collect(maps.Keys(h.nodes))
}

func (h *hub) leave(w *watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers.Delete(w); len(h.watchers) == 0 {
		h.swapHints(nil)
		h.nodes = nil
	}
}

// latest returns nil for a node that is gone.
func (h *hub) latest(name string) *sighting {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.nodes[name]
}

// differs overlooks what a kubelet's or a probe's heartbeat changes.
func (s *sighting) differs(next *sighting) bool {
	sameReport := s.Machine == next.Machine || next.Machine != nil && s.Machine.Equal(next.Machine)
	return !sameReport || s.Gated != next.Gated || s.Held != next.Held || s.Failure.GetMessage() != next.Failure.GetMessage() ||
		s.WhyUnknown(s.at) != next.WhyUnknown(next.at) || !maps.Equal(s.Baseline(), next.Baseline()) ||
		s.Node != next.Node && !proto.Equal(withoutHeartbeats(s.Node.Node), withoutHeartbeats(next.Node.Node))
}

func withoutHeartbeats(node *pb.Node) *pb.Node {
	node = proto.CloneOf(node)
	node.ResourceVersion = ""
	for _, condition := range node.GetConditions() {
		condition.Reported = nil
	}
	return node
}
