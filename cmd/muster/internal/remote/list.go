package remote

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// mostKnownParts is the API's limit on a request's known_parts.
const mostKnownParts = 1024

// List returns every page of a listing as one.
func (p *Planner) List(ctx context.Context, first *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	var nodes []*pb.NodeState
	all, err := p.EachPage(ctx, first, func(page []*pb.NodeState) { nodes = append(nodes, page...) })
	if err != nil {
		return nil, err
	}
	all.Nodes = nodes
	return all, nil
}

// EachPage passes the nodes of each page to visit, and returns the rest of what the pages hold as one.
func (p *Planner) EachPage(ctx context.Context, first *pb.ListNodesRequest, visit func([]*pb.NodeState)) (rest *pb.ListNodesResponse, err error) {
	err = p.Call(ctx, func(ctx context.Context, client pb.PlannerServiceClient) error {
		rest, err = eachPage(ctx, client, proto.CloneOf(first), visit)
		return err
	})
	return rest, err
}

func eachPage(ctx context.Context, client pb.PlannerServiceClient, request *pb.ListNodesRequest, visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error) {
	var rest *pb.ListNodesResponse
	known := map[string]bool{}
	for {
		page, err := client.ListNodes(ctx, request)
		if err != nil {
			return nil, err
		}
		if rest == nil {
			rest = &pb.ListNodesResponse{Time: page.GetTime(), Rules: page.GetRules(), LeftOut: &pb.LeftOut{}}
		}
		addLeftOut(rest.GetLeftOut(), page.GetLeftOut())
		for _, part := range page.GetParts() {
			if digest := part.GetDigest(); !known[string(digest)] {
				known[string(digest)], rest.Parts = true, append(rest.Parts, part)
				if len(request.GetKnownParts()) < mostKnownParts {
					request.KnownParts = append(request.KnownParts, digest)
				}
			}
		}
		visit(page.GetNodes())
		if page.GetNextPageToken() == "" {
			return rest, nil
		}
		request.IncludeRules, request.PageToken = false, page.GetNextPageToken()
	}
}

func addLeftOut(sum, page *pb.LeftOut) {
	sum.NotSelected += page.GetNotSelected()
	sum.Unknown += page.GetUnknown()
	sum.Failed += page.GetFailed()
	sum.NotMatching += page.GetNotMatching()
	if sum.GetFirstFailure() == "" {
		sum.FirstFailure = page.GetFirstFailure()
	}
}
