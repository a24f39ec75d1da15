// Package network keeps each DeviceNetwork's attachment and status current. It watches and
// dispatches; what to do is decided in decide/network.
package network

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/events"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// ErrNotSynced is Plan's answer until the Controller knows what is in the cluster.
var ErrNotSynced = errors.New("networks, attachments and namespaces have not been listed yet")

// Config sets up a Controller.
type Config struct {
	// Namespace is the install's.
	Namespace string
	Cluster   *rest.Config
	Queue     *dispatch.Queue
	Events    *events.Recorder
	Metrics   prometheus.Registerer
}

// Controller runs on every replica. Its actions go out where the queue is drained.
type Controller struct {
	objects  dynamic.Interface
	queue    *dispatch.Queue
	events   *events.Recorder
	statuses *status.Writer[policy.DeviceNetworkStatus]
	// networkAdded wakes the watch on attachments, where it rests for want of Multus.
	networkAdded chan struct{}

	mu       sync.Mutex
	cluster  decide.Cluster
	listings listings
	// recorded lists, for each network, the attachments whose record names it.
	recorded map[decide.Key]sets.Set[decide.Key]
	attempts map[decide.Key]*attempt
	// paces limit how often each network writes its attachment under one spec.
	paces map[decide.Key]*rate.Limiter
}

// New returns a Controller. It makes no request.
func New(config Config) (*Controller, error) {
	objects, err := dynamic.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		objects: objects, queue: config.Queue, events: config.Events, networkAdded: make(chan struct{}, 1),
		cluster: decide.Cluster{
			Install:     config.Namespace,
			Networks:    map[decide.Key]*decide.Network{},
			Attachments: map[decide.Key]*pb.Attachment{},
			Namespaces:  map[string]bool{},
			Orphaning:   map[decide.Key]types.UID{},
		},
		recorded: map[decide.Key]sets.Set[decide.Key]{},
		attempts: map[decide.Key]*attempt{},
		paces:    map[decide.Key]*rate.Limiter{},
	}
	c.statuses = status.NewWriter(config.Queue, c.report)
	if config.Metrics != nil {
		err = config.Metrics.Register(prometheus.CollectorFunc(c.collect))
	}
	return c, err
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
	return c.listings.settled()
}

// Plan returns what would be done to attachments if the unsaved networks were applied, and no network
// were a dry run. With prune, the saved networks that are not among them count as deleted. It writes nothing.
func (c *Controller) Plan(ctx context.Context, unsaved []*policy.DeviceNetwork, prune bool) (*pb.NetworkPlan, error) {
	c.mu.Lock()
	known, snapshot := c.listings, c.cluster
	snapshot.Networks, snapshot.Attachments, snapshot.Namespaces = maps.Clone(snapshot.Networks), maps.Clone(snapshot.Attachments), maps.Clone(snapshot.Namespaces)
	snapshot.Orphaning = maps.Clone(snapshot.Orphaning)
	c.mu.Unlock()
	if !known.settled() {
		return nil, ErrNotSynced
	}
	// With no saved network, nothing has been looking out for Multus.
	if known.attachments.err != nil && len(unsaved) > 0 {
		snapshot.Attachments, known.attachments.err = c.listAttachments(ctx)
		if known.attachments.err != nil && !mirror.IsLasting(known.attachments.err) {
			return nil, known.attachments.err
		}
		snapshot.Unusable = known.unusable()
	}
	return snapshot.Plan(unsaved, prune), nil
}
