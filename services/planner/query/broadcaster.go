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
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/wake"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// batchDelay is how long changes are collected before watchers are told of them. Any patch that a change causes has
// been sent by then, so serving watchers does not delay it.
const batchDelay = 50 * time.Millisecond

// broadcaster works out which nodes have really changed, and queues their names for each watcher. While there are no
// watchers it keeps no state.
type broadcaster struct {
	index   *index
	wake    wake.Signal
	stopped chan struct{}

	// mu is taken before the node controller's lock, and dirtyMu is taken after it.
	mu       sync.Mutex
	watchers sets.Set[*watcher]
	// nodes has the last published state of each node. A new watcher starts from this and not from the node controller,
	// so that it is told of every later difference.
	nodes map[string]*observedNode

	dirtyMu sync.Mutex
	// dirty has the names of the nodes that may have changed. It is nil while there are no watchers.
	dirty sets.Set[string]
}

// observedNode is a node at one moment.
type observedNode struct {
	nodecontroller.View

	at time.Time
	// shortfalls can change with a pool's spec, while nothing on the node does.
	shortfalls []*pb.Shortfall
}

func (b *broadcaster) init(index *index) {
	b.index, b.wake, b.stopped, b.watchers = index, wake.NewSignal(), make(chan struct{}), sets.New[*watcher]()
}

func (b *broadcaster) markDirty(name string) {
	b.dirtyMu.Lock()
	defer b.dirtyMu.Unlock()
	if b.dirty != nil {
		b.dirty.Insert(name)
		b.wake.Notify()
	}
}

func (b *broadcaster) swapDirty(next sets.Set[string]) sets.Set[string] {
	b.dirtyMu.Lock()
	defer b.dirtyMu.Unlock()
	taken := b.dirty
	b.dirty = next
	return taken
}

func (b *broadcaster) run(ctx context.Context) {
	defer close(b.stopped)
	for {
		select {
		case <-b.wake:
		case <-ctx.Done():
			return
		}
		time.Sleep(batchDelay)
		b.mu.Lock()
		if len(b.watchers) > 0 {
			b.publish(b.swapDirty(sets.New[string]()).UnsortedList())
		}
		b.mu.Unlock()
	}
}

// publish reads the named nodes, and queues those that have changed for every watcher. The caller holds mu.
func (b *broadcaster) publish(names []string) {
	var changed []string
	now, rules := time.Now(), b.index.nodes.Rules()
	for name, view := range b.index.nodes.Views(names) {
		before, after := b.nodes[name], &observedNode{View: *view, at: now}
		if view.Node != nil {
			after.shortfalls = shortfalls(view, rules, now)
		}
		if before == nil && view.Node != nil || before != nil && (view.Node == nil || before.differs(after)) {
			changed = append(changed, name)
		}
		if b.nodes[name] = after; view.Node == nil {
			delete(b.nodes, name)
		}
	}
	for w := range b.watchers {
		w.enqueue(changed, len(b.nodes))
	}
}

// subscribe adds a watcher, and returns it with the names of all current nodes.
func (b *broadcaster) subscribe() (*watcher, []string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.watchers) >= maxWatchers {
		return nil, nil, errTooManyWatchers
	}
	dirty := b.swapDirty(sets.New[string]())
	if len(b.watchers) == 0 {
		b.nodes = map[string]*observedNode{}
		b.publish(b.index.nodes.Names())
	}
	b.publish(dirty.UnsortedList())
	w := &watcher{wake: wake.NewSignal(), pending: sets.New[string]()}
	b.watchers.Insert(w)
	return w, slices.Collect(maps.Keys(b.nodes)), nil
}

func (b *broadcaster) unsubscribe(w *watcher) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.watchers.Delete(w); len(b.watchers) == 0 {
		b.swapDirty(nil)
		b.nodes = nil
	}
}

// latest returns a node's last published state, or nil if it has been deleted.
func (b *broadcaster) latest(name string) *observedNode {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.nodes[name]
}

// differs reports whether a node has changed, ignoring the heartbeats of the kubelet and the probe.
func (s *observedNode) differs(next *observedNode) bool {
	sameReport := s.Machine == next.Machine || next.Machine != nil && s.Machine.Equal(next.Machine)
	return !sameReport || s.Gated != next.Gated || s.Held != next.Held || s.Failure.GetMessage() != next.Failure.GetMessage() ||
		!slices.EqualFunc(s.RemovalsHeld, next.RemovalsHeld, func(a, b *node.Rule) bool { return a.ID == b.ID }) ||
		!slices.EqualFunc(s.shortfalls, next.shortfalls, equal) || !slices.Equal(s.Failing, next.Failing) ||
		!slices.Equal(s.NodeFeatures, next.NodeFeatures) || !sameHardware(s.Hardware(s.at), next.Hardware(next.at)) ||
		s.Node != next.Node && !proto.Equal(withoutHeartbeats(s.Node.Node), withoutHeartbeats(next.Node.Node))
}

func sameHardware(a, b node.Hardware) bool {
	return a.Unknown == b.Unknown && a.Remembered.Baseline.SameDevices(b.Remembered.Baseline) &&
		slices.EqualFunc(a.Faults(), b.Faults(), equal)
}

func equal[M proto.Message](a, b M) bool { return proto.Equal(a, b) }

func withoutHeartbeats(node *pb.Node) *pb.Node {
	node = proto.CloneOf(node)
	node.ResourceVersion = ""
	for _, condition := range node.GetConditions() {
		condition.Reported = nil
	}
	return node
}
