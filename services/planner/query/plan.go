package query

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/preview"
	"github.com/nodemuster/nodemuster/services/rpc"
)

// Plan implements PlannerService.
func (s *Server) Plan(ctx context.Context, request *pb.PlanRequest) (*pb.PlanResponse, error) {
	if !s.config.Synced() {
		return nil, errNotSynced
	}
	ctx, cancel := context.WithTimeoutCause(ctx, planLimit, errTimeLimit)
	defer cancel()
	select {
	case s.planning <- struct{}{}:
		defer func() { <-s.planning }()
	case <-ctx.Done():
		return nil, asStatus(ctx, ctx.Err(), codes.Canceled)
	}
	unsaved, err := preview.Compile(ctx, request, s.config.Fleet.Rules().Allowed)
	if err != nil {
		return nil, asStatus(ctx, err, codes.InvalidArgument)
	}
	if len(unsaved.Cleanups)+len(unsaved.Networks) > 0 {
		if err := rpc.Require(ctx, rpc.ReadObjects); err != nil {
			return nil, status.Errorf(status.Code(err), "planning a CleanupPolicy or a DeviceNetwork is for the chart's auditors: %s", status.Convert(err).Message())
		}
	}
	response, err := s.plan(ctx, unsaved, request.GetPrune())
	if err != nil {
		return nil, asStatus(ctx, err, codes.Unavailable)
	}
	if len(response.GetNetworks().GetChanges()) > 0 && rpc.Require(ctx, rpc.ReadObjects) != nil {
		response.Networks = withoutConfigs(response.GetNetworks())
	}
	return response, nil
}

// withoutConfigs returns a copy, as a plan points into the cache.
func withoutConfigs(plan *pb.NetworkPlan) *pb.NetworkPlan {
	plan = proto.CloneOf(plan)
	plan.ConfigsWithheld = true
	for _, change := range plan.GetChanges() {
		for _, attachment := range []*pb.Attachment{change.GetBefore(), change.GetAfter()} {
			if attachment != nil {
				attachment.Config = ""
			}
		}
	}
	return plan
}

func (s *Server) plan(ctx context.Context, unsaved *preview.Unsaved, prune bool) (*pb.PlanResponse, error) {
	fleet := func(yield func(decide.Facts) bool) {
		for view := range s.index.after("") {
			if !yield(view.Facts) {
				return
			}
		}
	}
	now := time.Now()
	nodes, err := preview.Nodes(ctx, fleet, unsaved.Over(s.config.Fleet.Rules(), now), now)
	if err != nil {
		return nil, err
	}
	targets, err := s.config.PlanCleanup(ctx, unsaved.Cleanups, prune)
	if err != nil {
		return nil, err
	}
	networks, err := s.config.PlanNetwork(ctx, unsaved.Networks, prune)
	if err != nil {
		return nil, err
	}
	return &pb.PlanResponse{Nodes: nodes, Cleanup: cleanupPlan(targets), Networks: networks}, nil
}

func cleanupPlan(plan *cleanup.Plan) *pb.CleanupPlan {
	converted := &pb.CleanupPlan{}
	for _, c := range plan.Changes {
		converted.Changes = append(converted.Changes, &pb.CleanupChange{
			Policy: c.Policy, Object: c.Object, Node: c.Node, Step: string(c.Step), Reason: c.Reason, Due: stamp(c.At), Held: c.Held,
		})
	}
	for _, p := range plan.Problems {
		converted.Problems = append(converted.Problems, &pb.CleanupProblem{Policy: p.Policy, Object: p.Object, Reason: p.Reason, Message: p.Message})
	}
	return converted
}
