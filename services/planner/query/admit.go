package query

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	// maxQueries is how many queries run at once. The others wait.
	maxQueries = 4
	// maxWatchers is how many watches may be open.
	maxWatchers = 256
	// One plan runs at a time. maxPlans may be running or waiting, or fewer if their requests pass maxPlanBytes together.
	maxPlans     = 32
	maxPlanBytes = 4 << 20
	// queryAllowance is how many of CEL's cost units a query's expression may take on a node without waiting its turn.
	queryAllowance = 2000
)

var (
	errTooManyWatchers = status.Errorf(codes.ResourceExhausted, "the planner has %d watchers, which is the limit", maxWatchers)
	errTooManyPlans    = status.Errorf(codes.ResourceExhausted,
		"the planner has %d plans or %d MiB of policies waiting, which is the limit; try again", maxPlans, maxPlanBytes>>20)
)

// admitQuery waits until a query may run. It counts as running until ctx ends.
func (s *Server) admitQuery(ctx context.Context) error {
	if err := s.querying.Acquire(ctx, 1); err != nil {
		return asStatus(ctx, err, codes.Canceled)
	}
	context.AfterFunc(ctx, func() { s.querying.Release(1) })
	return nil
}

// admitPlan waits until a plan may run. The caller must call done unless there is an error.
func (s *Server) admitPlan(ctx context.Context, request *pb.PlanRequest) (done func(), _ error) {
	weight := int64(min(max(proto.Size(request), maxPlanBytes/maxPlans), maxPlanBytes))
	if !s.plans.TryAcquire(weight) {
		return nil, errTooManyPlans
	}
	if err := s.planning.Acquire(ctx, 1); err != nil {
		s.plans.Release(weight)
		return nil, asStatus(ctx, err, codes.Canceled)
	}
	return func() { s.planning.Release(1); s.plans.Release(weight) }, nil
}
