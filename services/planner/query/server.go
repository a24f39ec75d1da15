// Package query implements PlannerService, which answers questions about the fleet from the planner's memory. It reads
// a few nodes at a time, so that no call blocks the node controller for long.
package query

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/lru"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// The time that a call may take, whatever the caller's own deadline.
const (
	queryLimit = 10 * time.Second
	planLimit  = 45 * time.Second
)

// Previewer is a controller whose policies do not select nodes.
type Previewer interface {
	// Preview adds to a plan what its policies would do if the unsaved ones were applied. It writes nothing.
	Preview(ctx context.Context, unsaved *preview.Unsaved, plan *pb.PlanResponse) error
	// AddSpecs adds a digest for each of its saved policies.
	AddSpecs(digests preview.SpecDigests)
}

// Config holds a Server's dependencies.
type Config struct {
	Nodes *nodecontroller.Controller
	// Objects is used to list the rules for a snapshot, because the node controller keeps only their compiled form.
	Objects    dynamic.Interface
	Previewers []Previewer
	// Synced reports whether all that a plan reads is in memory.
	Synced func() bool
}

// Server implements PlannerService.
type Server struct {
	pb.UnimplementedPlannerServiceServer

	config      Config
	index       index
	broadcaster broadcaster
	// programs caches the expressions of recent queries, each of which caches its own results.
	programs *lru.Cache
	// summaries is keyed by machine.ShapeID.
	summaries *lru.Cache
	// querying and planning count the calls that are running, and plans also those that wait to.
	querying, planning, plans *semaphore.Weighted
	// encoding has an item for each call of encode that is running.
	encoding chan struct{}
}

// NewServer returns a Server. The caller must call Run, and must call Changed for each change to a node.
func NewServer(config Config) *Server {
	s := &Server{config: config, programs: lru.New(32), summaries: lru.New(2048)}
	s.querying, s.planning, s.plans = semaphore.NewWeighted(maxQueries), semaphore.NewWeighted(1), semaphore.NewWeighted(maxPlanBytes)
	s.encoding = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	s.index.nodes = config.Nodes
	s.broadcaster.init(&s.index)
	return s
}

// Changed tells the Server that a node may have changed. It is called with the node controller's lock held, so it does
// the same small amount of work however many watchers there are.
func (s *Server) Changed(name string) {
	s.index.nodeChanged(name)
	s.broadcaster.markDirty(name)
}

// Run feeds watchers until ctx ends, and then ends their calls.
func (s *Server) Run(ctx context.Context) { s.broadcaster.run(ctx) }

var errNotSynced = status.Error(codes.Unavailable, "the planner is not in sync with the cluster yet; try again in a moment")

var errTimeLimit = errors.New("the call passed the planner's time limit; simplify its expressions, or select fewer nodes")

// asStatus converts an error to a gRPC status. An error that is already a status is returned as it is. Any other gets
// the context's code if the context has ended, and otherwise the given code.
func asStatus(ctx context.Context, err error, code codes.Code) error {
	if _, has := status.FromError(err); has {
		return err
	}
	if ctx.Err() != nil {
		return status.Error(status.FromContextError(ctx.Err()).Code(), context.Cause(ctx).Error())
	}
	return status.Error(code, err.Error())
}
