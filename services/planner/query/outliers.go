package query

import (
	"context"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/outlier"
)

// FindOutliers implements PlannerService.
func (s *Server) FindOutliers(ctx context.Context, request *pb.FindOutliersRequest) (*pb.FindOutliersResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryLimit, errTimeLimit)
	defer cancel()
	wanted, err := s.newFilter(ctx, request.GetLabelSelector(), "where", request.GetWhere())
	if err != nil {
		return nil, err
	}
	by := request.GetBy()
	if err := checkLabelKey("by", by); err != nil {
		return nil, err
	}

	var nodes []outlier.Node
	now := time.Now()
	for view := range s.index.after("") {
		matches, err := wanted.matches(ctx, view, now)
		_, labelled := view.Node.GetLabels()[by]
		switch {
		case err != nil:
			return nil, err
		case !matches:
		case by != "" && !labelled:
			wanted.leftOut.Unlabelled++
		case view.WhyUnknown(now) != "":
			wanted.leftOut.Unknown++
		default:
			nodes = append(nodes, outlier.Node{Object: view.Node.Node, Machine: view.Hardware(now).Machine})
		}
	}
	return &pb.FindOutliersResponse{Groups: outlier.Find(nodes, by), LeftOut: wanted.leftOut}, nil
}
