// Package node is the controller for the policies that select nodes. When a node or its report changes, only that node
// is decided again, and each rule's totals are adjusted by the difference. The decisions themselves are made in
// internal/decide/node.
package node

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/wake"
	"github.com/nodemuster/nodemuster/services/planner/budget"
	"github.com/nodemuster/nodemuster/services/planner/controllers/nic"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Hooks tell the rest of the planner what a Controller has done. They are called with its lock held, and must not block or call it.
type Hooks struct {
	// TotalsChanged is called when a rule's totals have changed.
	TotalsChanged func(ruleID string)
	// Changed is called when a node may have changed, or has been deleted.
	Changed func(name string)
}

// Controller keeps a decision current for each node. It is safe for concurrent use.
type Controller struct {
	// These have locks of their own, so reports and Lease renewals never wait for this one.
	Inventory *inventory.Store
	Budget    *budget.Budget
	Adapters  *nic.Adapters
	ENIs      *nic.ENIs

	env   reconcile.Env
	hooks Hooks
	// work queues the names of the nodes to decide on again. resync asks for a decision on every node.
	work   workqueue.TypedDelayingInterface[string]
	resync wake.Signal
	// rulesChanged wakes the goroutine that watches the namespaces which rules name.
	rulesChanged wake.Signal
	latency      prometheus.Histogram
	slow         [node.TierCount]slowTier
	// turn is full while an expression runs under InTurn.
	turn chan struct{}

	// mu guards what follows, and each nodeState. It is never held while an expression runs.
	mu    sync.RWMutex
	nodes map[string]*nodeState
	// rules is nil until the rules have been listed, and listed is false until the Nodes have. No node is decided on
	// before both have happened.
	rules  *node.Rules
	listed bool
	// synced is set once every node has been decided on.
	synced bool
	// uncounted is the rules under which every node has been decided on, until no enforcing rule is deferred on any.
	uncounted *node.Rules
	totals    map[*node.Rule]*ruleTotals
	// machineIDs counts the Nodes that have each machineID. deleted is keyed by the name of a Node that has gone.
	machineIDs map[string]int
	deleted    map[string]deletedNode
	features   nodeFeatures
}

// nodeState is what the Controller knows of one Node. If the Node is deleted and created again, it gets a new
// nodeState.
type nodeState struct {
	name string
	// deciding allows one decision on the node at a time. It is taken before the Controller's lock.
	deciding sync.Mutex

	// facts does not include the probe's report, which factsOf adds from the inventory.
	facts node.Facts
	// paces has the results of the slow expressions. It is nil on most nodes, and is replaced rather than changed.
	paces *node.Paces
	// accepted is the last acceptance that facts.Observed has taken into account.
	accepted ownership.Acceptance
	// aheadOfWatch is set while facts.Node comes from a direct read, so that older versions from the watch are ignored.
	aheadOfWatch bool

	// decidedOn and decidedBy are the Node and the rules that the last decision used. counted is what that decision
	// added to the rules' totals.
	decidedOn *node.Node
	decidedBy *node.Rules
	counted   []contribution
	// removalsHeld has the rules whose removals that decision holds. missing and faults are what it found wrong.
	removalsHeld []*node.Rule
	missing      int
	faults       []*pb.Fault

	write reconcile.Expectation
	// sent is the action in flight, and wantedSince is when a decision first called for it.
	sent        *pb.NodeAction
	wantedSince time.Time
}

// New returns an empty Controller. Run must be called.
func New(env reconcile.Env, hooks Hooks) *Controller {
	c := &Controller{
		env: env, hooks: hooks, work: workqueue.NewTypedDelayingQueue[string](), resync: wake.NewSignal(), rulesChanged: wake.NewSignal(),
		nodes: map[string]*nodeState{}, machineIDs: map[string]int{}, deleted: map[string]deletedNode{},
		features: nodeFeatures{byNode: map[string][]*pb.FeatureSource{}},
	}
	c.turn = make(chan struct{}, 1)
	for tier := range c.slow {
		c.slow[tier] = slowTier{workqueue.NewTyped[*nodeState](), sets.New[*nodeState]()}
	}
	c.Inventory, c.Budget = inventory.New(c.reported), budget.New(c.work.Add)
	c.Adapters, c.ENIs = nic.NewAdapters(), nic.NewENIs(env.Queue, env.AWS, c.work.Add)
	c.registerMetrics()
	return c
}

// Run decides on nodes until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { c.runResyncs(ctx) })
	background.Go(func() { c.Inventory.Run(ctx) })
	background.Go(func() { c.Adapters.Run(ctx) })
	background.Go(func() { c.watchFeatures(ctx) })
	background.Go(func() { c.Budget.Run(ctx) })
	background.Go(func() { wait.Until(c.forgetDeleted, time.Minute, ctx.Done()) })
	for tier := range node.TierCount {
		background.Go(func() { c.runSlowTier(ctx, tier) })
	}
	context.AfterFunc(ctx, c.work.ShutDown)
	for {
		name, stopped := c.work.Get()
		if stopped {
			return
		}
		c.decide(c.stateOf(name), occasion{inBurst: c.work.Len() > backlog})
		c.work.Done(name)
	}
}

// SetRules replaces the rules, and has every node decided on again.
func (c *Controller) SetRules(rules *node.Rules) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Budget.BeginCounting()
	for rule := range c.totals {
		if rules.Get(rule.ID) == nil {
			c.dropLimits(rule)
		}
	}
	totals := make(map[*node.Rule]*ruleTotals, len(rules.All()))
	for _, rule := range rules.All() {
		if totals[rule] = c.totals[rule]; totals[rule] == nil {
			totals[rule] = &ruleTotals{rule: rule, failures: map[*nodeState]v1alpha1.Failure{}, closed: sets.New[*nodeState]()}
			c.setLimits(totals[rule])
		}
	}
	c.rules, c.totals = rules, totals
	c.rulesChanged.Notify()
	c.requestResync()
}

// Synced reports whether the nodes and rules are listed, and every node has been decided on.
func (c *Controller) Synced() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.synced
}

// stateOf returns nil if there is no such Node.
func (c *Controller) stateOf(name string) *nodeState {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.nodes[name]
}

// factsOf adds the reports of the probe, the provisioner and EC2 to a node's facts. The caller holds the lock.
func (c *Controller) factsOf(n *nodeState) node.Facts {
	facts := n.facts
	facts.Paces = c.pacesOf(n, false)
	facts.Machine, facts.ReportedAt = c.Inventory.Latest(n.name)
	facts.Adapters, facts.ENIAnswers = c.Adapters.Facts(n.name), c.ENIs.Answers(n.name)
	facts.NodeFeatures, facts.FeatureNamespaces = c.features.byNode[n.name], c.features.namespaces
	facts.SharesMachineID = c.machineIDs[facts.Node.GetSystem().GetMachineId()] > 1
	return facts
}
