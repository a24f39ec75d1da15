// Package cleanup runs the CleanupPolicies: it watches their targets, wakes at their deadlines and reports their status.
// Every replica of the planner runs it and queues the same work, but only the leader sends what is queued.
// What to do is decided in internal/decide/cleanup.
package cleanup

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Controller runs every CleanupPolicy.
type Controller struct {
	reconcile.Env

	// defaultMode is the mode that --cleanup-removed-nodes gives, and modeErr is set if that flag cannot be read.
	defaultMode v1alpha1.CleanupMode
	modeErr     error
	statuses    *reconcile.StatusWriter[v1alpha1.CleanupPolicyStatus]
	watches     sync.WaitGroup

	// mu guards the fields below, and every tracker, entry and task.
	mu          sync.Mutex
	nodes       *cleanup.Nodes
	nodesListed bool
	policies    cache.State
	trackers    map[string]*tracker
	// justDeleted stands in for the policies that were deleted in the last few seconds.
	justDeleted map[string]*targetSet
	pods        *podWatch
	// watch starts a goroutine that ends with Run, or sooner by the function that it returns.
	watch func(run func(context.Context)) (stop func())
}

// New returns a Controller. Mode is --cleanup-removed-nodes as it was given. It makes no request.
func New(env reconcile.Env, mode string) *Controller {
	c := &Controller{Env: env, nodes: cleanup.NewNodes(), trackers: map[string]*tracker{}, justDeleted: map[string]*targetSet{}, pods: &podWatch{}}
	if c.defaultMode, c.modeErr = cleanup.ParseMode(mode); c.modeErr != nil {
		slog.Error(c.modeErr.Error())
	}
	c.statuses = reconcile.NewStatusWriter(env.Queue, c.report)
	env.Metrics.MustRegister(prometheus.CollectorFunc(c.collect))
	return c
}

// Run watches the policies and their targets until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	c.locked(func() {
		c.watch = func(run func(context.Context)) func() {
			ctx, stop := context.WithCancel(ctx)
			c.watches.Go(func() { run(ctx) })
			return stop
		}
	})
	cache.Watch(ctx, c.Cluster.Resource(v1alpha1.KindCleanupPolicy.Resource()), cache.Handler[saved]{
		Prune: func(object runtime.Object) saved {
			source, err := v1alpha1.Decode[v1alpha1.CleanupPolicy](object)
			return c.compile(saved{source: source, invalid: err})
		},
		Set:    func(_ string, next saved) { c.locked(func() { c.setPolicy(next) }) },
		Delete: func(name string) { c.locked(func() { c.deletePolicy(name) }) },
		Listed: func(state cache.State) { c.locked(func() { c.policiesListed(state) }) },
	})
	c.locked(func() {
		for _, t := range c.trackers {
			t.close()
		}
		clear(c.trackers)
	})
	c.watches.Wait()
}

// Synced reports whether the policies have been listed, or are known to be out of reach.
// A missing CRD or right stops cleanup, and must not keep the planner from its other work.
func (c *Controller) Synced() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.policies.Answered()
}

func (c *Controller) policiesListed(state cache.State) {
	changed := state.Phase != c.policies.Phase
	if state.Err != nil && state.Phase != cache.Missing && (changed || !state.Unavailable()) {
		slog.Warn("cannot list the CleanupPolicies", "error", state.Err)
	}
	if c.policies = state; changed {
		c.reviewAll()
	}
}

// SetNode takes a new or changed Node. Most changes are heartbeats, which cost only one lookup here.
func (c *Controller) SetNode(node *pb.Node) {
	next := cleanup.Node{
		Name: node.GetName(), UID: node.GetUid(), Created: node.GetCreated().AsTime(),
		Hostname: node.GetLabels()[corev1.LabelHostname], Provider: ownership.Provider(node.GetProviderId()),
		Machine: ownership.MachineID{SystemUUID: node.GetSystem().GetSystemUuid(), ProviderID: node.GetProviderId(), MachineID: node.GetSystem().GetMachineId()},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if before := c.nodes.Get(next.Name); before != next {
		c.nodes.Set(next)
		c.nodeChanged(slices.Concat(c.nodes.Affected(next), c.nodes.Affected(before)))
	}
}

// DeleteNode says that a Node is gone.
func (c *Controller) DeleteNode(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.nodes.Get(name)
	c.nodes.Delete(name)
	c.nodeChanged(c.nodes.Affected(before))
}

// NodesListed says that every Node has been given. Nothing is decided before that.
func (c *Controller) NodesListed() {
	c.locked(func() {
		if !c.nodesListed {
			c.nodesListed = true
			c.reviewAll()
		}
	})
}

func (c *Controller) nodeChanged(names []string) {
	for _, t := range c.trackers {
		t.reviewNode(names)
	}
}

func (c *Controller) reviewAll() {
	for _, t := range c.trackers {
		t.reviewAll()
	}
}

func (c *Controller) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}
