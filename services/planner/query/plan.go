package query

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/wait"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Plan implements PlannerService.
func (s *Server) Plan(ctx context.Context, request *pb.PlanRequest) (*pb.PlanResponse, error) {
	if !s.config.Synced() {
		return nil, errNotSynced
	}
	ctx, cancel := context.WithTimeoutCause(ctx, planLimit, errTimeLimit)
	defer cancel()
	done, err := s.admitPlan(ctx, request)
	if err != nil {
		return nil, err
	}
	defer done()
	unsaved, err := preview.Compile(ctx, request, s.config.Nodes.Rules().Allowed)
	if err != nil {
		return nil, asStatus(ctx, err, codes.InvalidArgument)
	}
	if len(unsaved.Others) > 0 {
		if err := rpc.Require(ctx, rpc.ReadObjects); err != nil {
			return nil, status.Errorf(status.Code(err), "planning a CleanupPolicy or a DeviceNetwork is for the chart's auditors: %s", status.Convert(err).Message())
		}
	}
	response, err := s.plan(ctx, unsaved)
	if errors.Is(err, preview.ErrTooLarge) {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	if err != nil {
		return nil, asStatus(ctx, err, codes.Unavailable)
	}
	response.Compared = request.GetCompare()
	if len(response.GetNetworks().GetChanges()) > 0 && rpc.Require(ctx, rpc.ReadObjects) != nil {
		response.Networks = withoutConfigs(response.GetNetworks())
	}
	return response, nil
}

// withoutConfigs returns a copy of a plan without the attachments' CNI configurations. It must copy, because the plan
// points into the controller's cache.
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

func (s *Server) plan(ctx context.Context, unsaved *preview.Unsaved) (*pb.PlanResponse, error) {
	// A plan enforces the dry runs, so it needs them all compiled.
	var saved *node.Rules
	if err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		saved = s.config.Nodes.Rules()
		return len(saved.Uncompiled) == 0, nil
	}); err != nil {
		return nil, err
	}
	now, paces := time.Now(), node.QuickPaces()
	for tier := range paces {
		paces[tier].Slow = s.config.Nodes.InTurn(ctx)
	}
	rules := unsaved.Over(saved, now)
	addFeatures := s.config.Nodes.ReadFeatures(ctx, rules)
	fleet := func(yield func(node.Facts) bool) {
		for view := range s.index.after("") {
			facts := view.Facts
			facts.Paces = &paces
			if addFeatures(&facts); !yield(facts) {
				return
			}
		}
	}
	nodes, err := unsaved.PlanNodes(ctx, fleet, rules, preview.Budgets{Saved: saved, Uses: s.config.Nodes.Budget.Uses()}, now)
	if err != nil {
		return nil, err
	}
	planObjects := s.planObjects
	if unsaved.Compare {
		planObjects = s.compareObjects
	}
	response, err := planObjects(ctx, unsaved)
	if err != nil {
		return nil, err
	}
	response.Nodes = nodes
	return response, nil
}

// planObjects plans the policies that do not select nodes.
func (s *Server) planObjects(ctx context.Context, unsaved *preview.Unsaved) (*pb.PlanResponse, error) {
	response := &pb.PlanResponse{}
	for _, previewer := range s.config.Previewers {
		if err := previewer.Preview(ctx, unsaved, response); err != nil {
			return nil, err
		}
	}
	return response, nil
}

// compareObjects is planObjects without whatever would happen anyway.
//
// Each plan reads the live cluster, where a node may go or a deletion may finish at any moment. The baseline is
// therefore planned both before and after, so that neither is blamed on the unsaved policies.
func (s *Server) compareObjects(ctx context.Context, unsaved *preview.Unsaved) (*pb.PlanResponse, error) {
	if len(unsaved.ChangedOthers(s.specDigests())) == 0 {
		return &pb.PlanResponse{Cleanup: &pb.CleanupPlan{}, Networks: &pb.NetworkPlan{}}, nil
	}
	var plans []*pb.PlanResponse
	for _, policies := range []*preview.Unsaved{preview.Baseline(), unsaved, preview.Baseline()} {
		plan, err := s.planObjects(ctx, policies)
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	before, response, after := plans[0], plans[1], plans[2]
	preview.Subtract(response, before, time.Now())
	preview.Subtract(response, after, time.Now())
	return response, nil
}

func (s *Server) specDigests() preview.SpecDigests {
	digests := preview.SpecDigests{}
	for _, previewer := range s.config.Previewers {
		previewer.AddSpecs(digests)
	}
	return digests
}
