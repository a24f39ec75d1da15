// Package planner puts the planner together: it watches the cluster, takes the
// probes' reports, answers queries and, on the leader, dispatches.
package planner

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	"github.com/nodemuster/nodemuster/services/planner/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/events"
	"github.com/nodemuster/nodemuster/services/planner/fleet"
	"github.com/nodemuster/nodemuster/services/planner/lease"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/planner/network"
	"github.com/nodemuster/nodemuster/services/planner/query"
	"github.com/nodemuster/nodemuster/services/planner/rules"
	"github.com/nodemuster/nodemuster/services/policy"
)

// Config sets up a Planner.
type Config struct {
	Cluster *rest.Config
	// Executor is nil for a planner that only plans, and so never takes the Lease.
	Executor *grpc.ClientConn
	// Namespace is the install's. Identity is this replica's name in the Lease.
	Namespace, Identity string
	Allowed             policy.AllowedDomains
	// CleanupMode is --cleanup-removed-nodes as it was given.
	CleanupMode string
	// Concurrency is how many actions to keep in flight.
	Concurrency int
	// WarmUp is the longest that a new replica waits for probes before it is ready.
	WarmUp  time.Duration
	Metrics prometheus.Registerer
}

// Planner is one replica.
type Planner struct {
	config  Config
	nodes   mirror.Collection[*corev1.NodeList]
	leases  coordinationv1.LeasesGetter
	leading atomic.Bool
	// otherInstalls has a series for each install that this one is waiting for.
	otherInstalls *prometheus.GaugeVec

	queue    *dispatch.Queue
	events   *events.Recorder
	fleet    *fleet.Fleet
	rules    *rules.Watcher
	cleanup  *cleanup.Controller
	networks *network.Controller
	queries  *query.Server
}

// reconnecting is how long, on top of the warm-up, probes get to find a new planner.
const reconnecting = 10 * time.Second

// New returns a Planner. It makes no request, and Run must be called.
func New(config Config) (*Planner, error) {
	if config.Concurrency < 1 {
		return nil, fmt.Errorf("--concurrency must be at least 1, not %d", config.Concurrency)
	}
	cluster, err := kube.NewClient(config.Cluster)
	if err != nil {
		return nil, err
	}
	leases, err := coordinationv1.NewForConfig(config.Cluster)
	if err != nil {
		return nil, err
	}

	p := &Planner{config: config, nodes: cluster.Nodes(), leases: leases, queue: dispatch.NewQueue(config.Concurrency)}
	p.events = events.NewRecorder(p.queue, p.leading.Load)
	p.fleet = fleet.New(fleet.Config{
		Queue: p.queue, Events: p.events, Metrics: config.Metrics,
		Counted: func(id string) { p.rules.Counted(id) },
		Changed: func(name string) { p.queries.Changed(name) },
	})
	p.rules = rules.NewWatcher(rules.Config{
		Client: cluster, Namespace: config.Namespace, Allowed: config.Allowed, Fleet: p.fleet, Queue: p.queue,
		Reconnecting: config.WarmUp + reconnecting,
	})
	p.cleanup, err = cleanup.New(cleanup.Config{
		Switch: config.CleanupMode, Cluster: config.Cluster, Queue: p.queue, Events: p.events, Metrics: config.Metrics,
	})
	if err != nil {
		return nil, err
	}
	p.networks, err = network.New(network.Config{
		Namespace: config.Namespace, Cluster: config.Cluster, Queue: p.queue, Events: p.events, Metrics: config.Metrics,
	})
	if err != nil {
		return nil, err
	}
	p.queries = query.NewServer(query.Config{
		Fleet: p.fleet, Objects: cluster, PlanCleanup: p.cleanup.Plan, PlanNetwork: p.networks.Plan, Synced: p.Synced,
	})
	p.registerMetrics()
	return p, nil
}

// Register adds the planner's services to a server.
func (p *Planner) Register(server grpc.ServiceRegistrar) {
	pb.RegisterInventoryServiceServer(server, inventoryServer{fleet: p.fleet})
	pb.RegisterPlannerServiceServer(server, p.queries)
}

// Run works until ctx ends. It calls warm once this replica is fit to answer queries.
func (p *Planner) Run(ctx context.Context, warm func()) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context){p.fleet.Run, p.rules.Run, p.cleanup.Run, p.networks.Run, p.queries.Run, p.watchNodes} {
		group.Go(func() error { run(ctx); return nil })
	}
	group.Go(func() error {
		if p.awaitWarm(ctx) {
			warm()
		}
		return nil
	})
	group.Go(func() error {
		// A replica that cannot see the cluster must not keep the Lease from one that can.
		if p.config.Executor == nil || !await(ctx, 5*time.Millisecond, p.fleet.Synced) {
			return nil
		}
		candidate := lease.Candidate{Leases: p.leases, Namespace: p.config.Namespace, Identity: p.config.Identity, WaitingFor: p.reportOtherInstalls}
		return candidate.Run(ctx, func(term *lease.Term) { p.lead(ctx, term) })
	})
	return group.Wait()
}

func (p *Planner) watchNodes(ctx context.Context) {
	mirror.Run(ctx, p.nodes, mirror.Handler[*pb.Node]{
		Prune: pruneNode,
		Set: func(_ string, node *pb.Node) {
			p.fleet.SetNode(node)
			p.cleanup.SetNode(node)
		},
		Delete: func(name string) {
			p.fleet.DeleteNode(name)
			p.cleanup.DeleteNode(name)
		},
		Synced: func(err error) {
			if err != nil {
				slog.WarnContext(ctx, "cannot list nodes", "error", err)
				return
			}
			p.fleet.NodesListed()
			p.cleanup.NodesSynced()
		},
	})
}

func pruneNode(object runtime.Object) *pb.Node { return fleet.Prune(object.(*corev1.Node)) }

// Synced reports whether every cache is filled.
func (p *Planner) Synced() bool { return p.fleet.Synced() && p.cleanup.Synced() && p.networks.Synced() }

// awaitWarm waits for the caches, and then for every probe or the end of the warm-up.
func (p *Planner) awaitWarm(ctx context.Context) bool {
	if !await(ctx, 20*time.Millisecond, p.Synced) {
		return false
	}
	slog.InfoContext(ctx, "in sync with the cluster")
	limit := time.Now().Add(p.config.WarmUp)
	return await(ctx, 100*time.Millisecond, func() bool { return p.fleet.Unreported() == 0 || !time.Now().Before(limit) })
}

func await(ctx context.Context, interval time.Duration, holds func() bool) bool {
	return wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) { return holds(), nil }) == nil
}
