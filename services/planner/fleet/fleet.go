// Package fleet is what the planner knows about nodes, and the loop that keeps a
// decision current for each. An event on a node replans that node alone, and the
// fleet's totals move by the difference.
package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/events"
	"github.com/nodemuster/nodemuster/services/rpc"
)

// Config connects a Fleet. Its functions are called with the Fleet's lock held, and must not block or call back.
type Config struct {
	Queue   *dispatch.Queue
	Events  *events.Recorder
	Metrics prometheus.Registerer
	// Counted is called when a rule's totals have changed.
	Counted func(ruleID string)
	// Changed is called when a node may have changed, or has been deleted.
	Changed func(name string)
}

// Fleet is safe for concurrent use. One lock makes its decisions serial, as budgets need.
type Fleet struct {
	config  Config
	work    workqueue.TypedDelayingInterface[string]
	sweep   chan struct{}
	latency prometheus.Histogram

	mu    sync.RWMutex
	nodes map[string]*node
	// rules is nil, and listed false, until the first listings. Nothing is decided before both.
	rules  *decide.Rules
	listed bool
	// swept is set once every node has been decided on.
	swept   bool
	tallies map[*decide.Rule]*tally
	budgets budgets
}

// node is all that is known under one name. Facts.Node is nil while there is a report and no Node.
type node struct {
	decide.Facts

	name string
	// connection carried the last report.
	connection rpc.Connection
	// unwatch is set from the Node's deletion until there is another, while the probe's connection is watched.
	unwatch func() bool
	// refreshed is set while Facts.Node comes from Refresh, and so may be ahead of the watch.
	refreshed bool

	// decidedBy and marks are the rules of the last decision, and what it added to their tallies.
	decidedBy *decide.Rules
	marks     []mark
	write     write
}

// New returns an empty Fleet. Run must be called.
func New(config Config) *Fleet {
	f := &Fleet{
		config: config, work: workqueue.NewTypedDelayingQueue[string](), sweep: make(chan struct{}, 1),
		nodes: map[string]*node{}, budgets: budgets{reserved: map[string]map[*node]struct{}{}},
	}
	f.registerMetrics()
	return f
}

// Run replans nodes until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	sweeper.Go(func() { f.runSweeps(ctx) })
	context.AfterFunc(ctx, f.work.ShutDown)
	for {
		name, stopped := f.work.Get()
		if stopped {
			return
		}
		f.mu.Lock()
		if n := f.nodes[name]; n != nil {
			f.replan(n)
			f.dropIfIdle(n)
		}
		f.mu.Unlock()
		f.work.Done(name)
	}
}

// SetRules puts a set of rules in force.
func (f *Fleet) SetRules(rules *decide.Rules) {
	f.mu.Lock()
	defer f.mu.Unlock()
	tallies := make(map[*decide.Rule]*tally, len(rules.All()))
	for _, rule := range rules.All() {
		if tallies[rule] = f.tallies[rule]; tallies[rule] == nil {
			tallies[rule] = newTally(rule)
		}
	}
	f.rules, f.tallies = rules, tallies
	f.askForSweep()
}

// NodesListed says that every Node has been given to SetNode.
func (f *Fleet) NodesListed() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listed = true
	f.askForSweep()
}

// Synced reports whether the nodes and rules are listed, and every node has been decided on.
func (f *Fleet) Synced() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.swept
}

// replan decides on a node, and returns nil if it cannot yet.
func (f *Fleet) replan(n *node) *decide.Decision {
	if n.Node == nil || !f.listed || f.rules == nil {
		return nil
	}
	now := time.Now()
	decision := f.decide(n, now)
	n.Memory, n.decidedBy = decision.Memory, f.rules
	f.reserve(n, decision)
	f.schedule(n, decision, now)
	f.count(n, decision.Verdicts)
	if !decision.WakeAt.IsZero() {
		f.work.AddAfter(n.name, decision.WakeAt.Sub(now))
	}
	f.config.Changed(n.name)
	return decision
}

func (f *Fleet) decide(n *node, now time.Time) *decide.Decision {
	return decide.Admit(n.Facts, f.rules, now, func(rule *decide.Rule) bool { return f.hasSlot(n, f.tallies[rule]) })
}
