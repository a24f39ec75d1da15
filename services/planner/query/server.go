// Package query is PlannerService: questions about the fleet, answered from memory.
// It reads the fleet a few nodes at a time, so no call keeps planning waiting.
package query

import (
	"context"
	"errors"
	"time"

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
}

// Config connects a Server.
type Config struct {
	Nodes *nodecontroller.Controller
	// Objects lists the rules for a snapshot, as the node controller keeps them only compiled.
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
	// programs has callers' recent expressions, which remember their answer for each shape of machine.
	programs *lru.Cache
	// summaries is keyed by machine.ShapeID.
	summaries *lru.Cache
	// planning admits one Plan at a time, which leaves a core for enforcing.
	planning chan struct{}
}

// NewServer returns a Server. The fleet must call Changed, and Run must be called.
func NewServer(config Config) *Server {
	s := &Server{config: config, programs: lru.New(32), summaries: lru.New(2048), planning: make(chan struct{}, 1)}
	s.index.nodes = config.Nodes
	s.broadcaster.init(&s.index)
	return s
}

// Changed is the fleet's hook. It runs under the fleet's lock, and costs the same however many watch.
func (s *Server) Changed(name string) {
	s.index.nodeChanged(name)
	s.broadcaster.markDirty(name)
}

// Run feeds watchers until ctx ends, and then ends their calls.
func (s *Server) Run(ctx context.Context) { s.broadcaster.run(ctx) }

var errNotSynced = status.Error(codes.Unavailable, "the planner is not in sync with the cluster yet; try again in a moment")

var errTimeLimit = errors.New("the call passed the planner's time limit; simplify its expressions, or select fewer nodes")

// asStatus gives an error its code. One that has none is the given one's.
func asStatus(ctx context.Context, err error, code codes.Code) error {
	if _, has := status.FromError(err); has {
		return err
	}
	if ctx.Err() != nil {
		return status.Error(status.FromContextError(ctx.Err()).Code(), context.Cause(ctx).Error())
	}
	return status.Error(code, err.Error())
}
