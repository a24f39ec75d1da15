// Package planner assembles the planner service. A planner watches the cluster, receives the probes' reports, decides
// what should change and answers queries. The replica that is the leader also sends the changes to the executor.
package planner

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/controllers/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/controllers/network"
	"github.com/nodemuster/nodemuster/services/planner/controllers/node"
	"github.com/nodemuster/nodemuster/services/planner/leader"
	"github.com/nodemuster/nodemuster/services/planner/query"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Config sets up a Planner.
type Config struct {
	Cluster *rest.Config
	// Executor is nil for a planner that only plans, and so never takes the Lease.
	Executor *grpc.ClientConn
	// Namespace is the one that nodemuster is installed in. Identity is this replica's name in the Lease.
	Namespace, Identity string
	Allowed             ownership.AllowedDomains
	// CleanupMode is --cleanup-removed-nodes as it was given.
	CleanupMode string
	// AWS is set if the executor has been given access to AWS.
	AWS bool
	// Concurrency is how many actions to keep in flight.
	Concurrency int
	// WarmUp is the longest that a new replica waits for probes before it is ready.
	WarmUp  time.Duration
	Metrics prometheus.Registerer
	// NodesDecided, if set, is called once every Node has been listed and decided on.
	NodesDecided func()
}

// controller is the part of a planner that looks after some kinds of policy.
type controller interface {
	// Run works until its context ends.
	Run(context.Context)
	// Synced reports whether the API server has answered about all that the controller watches.
	Synced() bool
}

// Planner is one replica.
type Planner struct {
	config  Config
	env     reconcile.Env
	leading atomic.Bool
	// otherInstalls has a series for each install that keeps this planner from dispatching.
	otherInstalls *prometheus.GaugeVec

	controllers []controller
	nodes       *node.Controller
	rules       *node.RuleWatcher
	cleanup     *cleanup.Controller
	queries     *query.Server
}

// reconnecting is how much longer than the warm-up the probes are given to connect to a new planner, before statuses
// count their nodes as unknown.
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
	p, queue := &Planner{config: config}, reconcile.NewQueue(config.Concurrency)
	p.env = reconcile.Env{
		Cluster: cluster, Namespace: config.Namespace, Queue: queue, Events: reconcile.NewEventRecorder(queue, p.leading.Load), Metrics: config.Metrics,
		AWS: config.AWS,
	}
	p.nodes = node.New(p.env, node.Hooks{TotalsChanged: func(id string) { p.rules.TotalsChanged(id) }, Changed: func(name string) { p.queries.Changed(name) }})
	p.rules = node.NewRuleWatcher(p.nodes, config.Allowed, config.WarmUp+reconnecting)
	p.cleanup = cleanup.New(p.env, config.CleanupMode)
	p.controllers = []controller{p.nodes, p.cleanup, network.New(p.env)}

	queries := query.Config{Nodes: p.nodes, Objects: cluster, Synced: p.Synced}
	for _, c := range p.controllers {
		if previewer, previews := c.(query.Previewer); previews {
			queries.Previewers = append(queries.Previewers, previewer)
		}
	}
	p.queries = query.NewServer(queries)
	p.registerMetrics()
	return p, nil
}

// Register adds the planner's services to a server.
func (p *Planner) Register(server grpc.ServiceRegistrar) {
	pb.RegisterInventoryServiceServer(server, inventoryServer{reports: p.nodes.Inventory})
	pb.RegisterAdapterServiceServer(server, adapterServer{nodes: p.nodes})
	pb.RegisterPlannerServiceServer(server, p.queries)
}

// Run runs the planner until ctx ends. It calls warm once this replica is ready to answer queries.
func (p *Planner) Run(ctx context.Context, warm func()) error {
	group, ctx := errgroup.WithContext(ctx)
	loops := []func(context.Context){p.rules.Run, p.queries.Run, p.watchNodes}
	for _, c := range p.controllers {
		loops = append(loops, c.Run)
	}
	for _, run := range loops {
		group.Go(func() error { run(ctx); return nil })
	}
	group.Go(func() error {
		if p.awaitWarm(ctx) {
			warm()
		}
		return nil
	})
	group.Go(func() error {
		if !await(ctx, 5*time.Millisecond, p.nodes.Synced) {
			return nil
		}
		if p.config.NodesDecided != nil {
			p.config.NodesDecided()
		}
		// A replica joins the election only once it has synced, so that one which cannot read the cluster never keeps
		// the Lease from one that can.
		if p.config.Executor == nil {
			return nil
		}
		candidate := leader.Candidate{Cluster: p.env.Cluster, Namespace: p.config.Namespace, Identity: p.config.Identity, WaitingFor: p.reportOtherInstalls}
		return candidate.Run(ctx, func(term *leader.Term) { p.lead(ctx, term) })
	})
	return group.Wait()
}

// watchNodes is the one watch on Nodes, which the controllers share.
func (p *Planner) watchNodes(ctx context.Context) {
	cache.Watch(ctx, p.env.Cluster.Nodes(), cache.Handler[*pb.Node]{
		Prune: func(object runtime.Object) *pb.Node { return kube.PruneNode(object.(*corev1.Node)) },
		Set: func(_ string, object *pb.Node) {
			p.nodes.SetNode(object)
			p.cleanup.SetNode(object)
		},
		Delete: func(name string) {
			p.nodes.DeleteNode(name)
			p.cleanup.DeleteNode(name)
		},
		Listed: func(state cache.State) {
			if state.Err != nil {
				slog.WarnContext(ctx, "cannot list nodes", "error", state.Err)
				return
			}
			p.cleanup.NodesListed()
			p.nodes.NodesListed()
		},
	})
}

// Synced reports whether every controller has synced.
func (p *Planner) Synced() bool {
	return !slices.ContainsFunc(p.controllers, func(c controller) bool { return !c.Synced() })
}

// awaitWarm waits for the controllers to sync, and then until every node has a report or the warm-up ends. It returns
// false if ctx ends first.
func (p *Planner) awaitWarm(ctx context.Context) bool {
	if !await(ctx, 20*time.Millisecond, p.Synced) {
		return false
	}
	slog.InfoContext(ctx, "in sync with the cluster")
	limit := time.Now().Add(p.config.WarmUp)
	return await(ctx, 100*time.Millisecond, func() bool { return p.nodes.Inventory.Unreported() == 0 || !time.Now().Before(limit) })
}

func await(ctx context.Context, interval time.Duration, holds func() bool) bool {
	return wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) { return holds(), nil }) == nil
}
