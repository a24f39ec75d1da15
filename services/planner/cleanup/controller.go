// Package cleanup runs the CleanupPolicies: it watches their targets, wakes at
// their deadlines and reports their status. Every replica runs it alike, and
// only a queue that is being drained turns what it wants into writes.
package cleanup

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/events"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// Config sets up a Controller.
type Config struct {
	// Switch is --cleanup-removed-nodes as it was given.
	Switch  string
	Cluster *rest.Config
	Queue   *dispatch.Queue
	Events  *events.Recorder
	Metrics prometheus.Registerer
}

// Controller runs every CleanupPolicy.
type Controller struct {
	switched  policy.CleanupMode
	badSwitch error
	cluster   *kube.Client
	kinds     *discovery.DiscoveryClient
	queue     *dispatch.Queue
	events    *events.Recorder
	statuses  *status.Writer[policy.CleanupPolicyStatus]
	watches   sync.WaitGroup

	// mu guards what follows, and all that it leads to.
	mu                          sync.Mutex
	nodes                       *decide.Nodes
	nodesSynced, policiesSynced bool
	// policiesForbidden is the API server's refusal while the planner may not list the policies.
	policiesForbidden error
	trackers          map[string]*tracker
	pods              *podWatch
	// watch starts a goroutine that ends with Run, or sooner by the function that it returns.
	watch func(run func(context.Context)) (stop func())
}

// New returns a Controller. It makes no request.
func New(config Config) (*Controller, error) {
	c := &Controller{queue: config.Queue, events: config.Events, nodes: decide.NewNodes(), trackers: map[string]*tracker{}, pods: &podWatch{}}
	if c.switched, c.badSwitch = decide.ParseSwitch(config.Switch); c.badSwitch != nil {
		slog.Error(c.badSwitch.Error())
	}
	var err error
	if c.cluster, err = kube.NewClient(config.Cluster); err != nil {
		return nil, err
	}
	if c.kinds, err = discovery.NewDiscoveryClientForConfig(config.Cluster); err != nil {
		return nil, err
	}
	c.statuses = status.NewWriter(config.Queue, c.report)
	if config.Metrics != nil {
		err = config.Metrics.Register(collector{c})
	}
	return c, err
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
	mirror.Run(ctx, c.cluster.Resource(policy.KindCleanupPolicy.Resource()), mirror.Handler[saved]{
		Prune: func(object runtime.Object) saved {
			source, err := mirror.Decode[policy.CleanupPolicy](object)
			return saved{source, err}
		},
		Set:    func(_ string, next saved) { c.locked(func() { c.setPolicy(next) }) },
		Delete: func(name string) { c.locked(func() { c.deletePolicy(name) }) },
		Synced: func(err error) { c.locked(func() { c.policiesListed(err) }) },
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
	return c.policiesSynced || c.policiesForbidden != nil
}

func (c *Controller) policiesListed(err error) {
	switch {
	case apierrors.IsForbidden(err):
		if c.policiesForbidden == nil {
			slog.Warn("cleanup is stopped, because the planner may not list CleanupPolicies", "error", err)
		}
		c.policiesSynced, c.policiesForbidden = false, err
	case err != nil && !apierrors.IsNotFound(err):
		slog.Warn("cannot list the CleanupPolicies", "error", err)
	case !c.policiesSynced:
		c.policiesSynced, c.policiesForbidden = true, nil
		c.reviewAll()
	}
}

// SetNode gives a new or changed Node. A change to nothing that cleanup reads costs one lookup.
func (c *Controller) SetNode(node *pb.Node) {
	next := decide.Node{
		Name: node.GetName(), UID: node.GetUid(), Created: node.GetCreated().AsTime(),
		Hostname: node.GetLabels()[corev1.LabelHostname], Provider: policy.Provider(node.GetProviderId()),
		Machine: policy.MachineID{SystemUUID: node.GetSystem().GetSystemUuid(), ProviderID: node.GetProviderId(), MachineID: node.GetSystem().GetMachineId()},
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

// NodesSynced says that every Node has been given. Nothing is decided before that.
func (c *Controller) NodesSynced() {
	c.locked(func() {
		if !c.nodesSynced {
			c.nodesSynced = true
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
