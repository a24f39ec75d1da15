// Package network is the controller for DeviceNetworks. It watches networks, attachments and namespaces, queues the
// actions that internal/decide/network calls for, and keeps each network's status current.
package network

import (
	"context"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/internal/wake"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Controller runs on every replica, but only the leader's queue sends its actions.
type Controller struct {
	reconcile.Env

	statuses *reconcile.StatusWriter[v1alpha1.DeviceNetworkStatus]
	// networkAdded restarts the watch on attachments, if that was paused because they cannot be read.
	networkAdded wake.Signal

	mu       sync.Mutex
	state    network.Cluster
	listings listings
	// recorded lists, for each network, the attachments whose record names it.
	recorded map[network.Key]sets.Set[network.Key]
	attempts map[network.Key]*attempt
	// limiters limit how often each network writes its attachment under one spec.
	limiters map[network.Key]*rate.Limiter
}

// New returns a Controller. It makes no request.
func New(env reconcile.Env) *Controller {
	c := &Controller{
		Env: env, networkAdded: wake.NewSignal(),
		state: network.Cluster{
			InstallNamespace: env.Namespace,
			Networks:         map[network.Key]*network.Network{},
			Attachments:      map[network.Key]*pb.Attachment{},
			Namespaces:       map[string]bool{},
			Orphaning:        map[network.Key]types.UID{},
		},
		recorded: map[network.Key]sets.Set[network.Key]{},
		attempts: map[network.Key]*attempt{},
		limiters: map[network.Key]*rate.Limiter{},
	}
	c.statuses = reconcile.NewStatusWriter(env.Queue, c.report)
	env.Metrics.MustRegister(prometheus.CollectorFunc(c.collect))
	return c
}

// Run watches the cluster until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var watches sync.WaitGroup
	watches.Go(func() { c.watchNetworks(ctx) })
	watches.Go(func() { c.watchAttachments(ctx) })
	watches.Go(func() { c.watchNamespaces(ctx) })
	watches.Wait()
}

// Synced reports whether every collection has been listed, or is known to be missing or forbidden.
func (c *Controller) Synced() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listings.answered()
}

// Preview adds what would be done to attachments if the unsaved networks were applied. It writes nothing.
func (c *Controller) Preview(ctx context.Context, unsaved *preview.Unsaved, response *pb.PlanResponse) error {
	c.mu.Lock()
	known, snapshot := c.listings, c.state
	snapshot.Networks, snapshot.Attachments = maps.Clone(snapshot.Networks), maps.Clone(snapshot.Attachments)
	snapshot.Namespaces, snapshot.Orphaning = maps.Clone(snapshot.Namespaces), maps.Clone(snapshot.Orphaning)
	c.mu.Unlock()
	networks := preview.OfKind[*v1alpha1.DeviceNetwork](unsaved)
	// The watch on attachments is paused while there is no saved network, so Multus may have been installed unnoticed.
	if known.attachments.Unavailable() && len(networks) > 0 {
		var err error
		snapshot.Attachments, err = c.listAttachments(ctx)
		if known.attachments = (cache.State{}).After(err); !known.attachments.Answered() {
			return err
		}
		snapshot.Unusable = known.unusable()
	}
	if unsaved.Compare {
		response.Networks = snapshot.PlanWithDryRuns(networks, unsaved.Prune)
	} else {
		response.Networks = snapshot.Plan(networks, unsaved.Prune)
	}
	return nil
}

// AddSpecs implements query.Previewer.
func (c *Controller) AddSpecs(digests preview.SpecDigests) {
	c.mu.Lock()
	networks := maps.Clone(c.state.Networks)
	c.mu.Unlock()
	for _, n := range networks {
		digests.Add(v1alpha1.KindDeviceNetwork, n.DeviceNetwork)
	}
}
