package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/validation"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// FindNodes implements PlannerService.
func (s *Server) FindNodes(ctx context.Context, request *pb.FindNodesRequest) (*pb.FindNodesResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryLimit, errTimeLimit)
	defer cancel()
	wanted, err := s.newFilter(ctx, request.GetLabelSelector(), "where", request.GetWhere())
	if err != nil {
		return nil, err
	}
	same := request.GetSame()
	if err := checkLabelKey("same", same); err != nil {
		return nil, err
	}

	now, groups, qualified := time.Now(), map[string][]*pb.FoundNode{}, 0
	for view := range s.index.after("") {
		if !wanted.selects(view) || !usable(view, now, wanted.leftOut) {
			continue
		}
		meets, err := wanted.satisfiesExpression(ctx, view, now)
		value, labelled := view.Node.GetLabels()[same]
		switch {
		case err != nil:
			return nil, err
		case !meets:
		case same != "" && !labelled:
			wanted.leftOut.Unlabelled++
		default:
			seen := view.Hardware(now)
			hardware := s.summarize(seen.Machine.Shape).withMissing(len(seen.Missing()))
			groups[value] = append(groups[value], &pb.FoundNode{Name: view.Node.GetName(), Hardware: hardware, Labels: someLabels(view, request.GetLabelKeys())})
			qualified++
		}
	}

	best := bestGroup(groups, int(request.GetCount()))
	wanted.leftOut.OtherGroup = int32(qualified - best.size)
	return &pb.FindNodesResponse{
		Nodes: best.chosen, Group: best.value, Qualified: int32(best.size), LeftOut: wanted.leftOut,
		Shortfall: max(0, request.GetCount()-int32(len(best.chosen))),
	}, nil
}

// checkLabelKey returns an error unless a request's field is empty or could be the key of a label.
func checkLabelKey(field, key string) error {
	if key != "" && len(validation.IsQualifiedName(key)) > 0 {
		return status.Errorf(codes.InvalidArgument, "%s: %.317q is not a label's key", field, key)
	}
	return nil
}

func someLabels(view *nodecontroller.View, keys []string) map[string]string {
	if len(keys) == 0 {
		return nil
	}
	found := map[string]string{}
	for _, key := range keys {
		if value, has := view.Node.GetLabels()[key]; has {
			found[key] = value
		}
	}
	return found
}

// usable reports whether a node can take new work. If it cannot, the reason is counted in leftOut.
func usable(view *nodecontroller.View, now time.Time, leftOut *pb.LeftOut) bool {
	switch {
	case view.Node.GetUnschedulable():
		leftOut.Cordoned++
	case disruption(view.Node.Node) != "":
		leftOut.Disrupted++
	case notReady(view.Node.Node):
		leftOut.NotReady++
	case view.Gated:
		leftOut.Gated++
	case view.Held:
		leftOut.Held++
	case view.Node.RecordErr != nil:
		leftOut.Damaged++
	case slices.ContainsFunc(view.RemovalsHeld, func(rule *node.Rule) bool { return rule.Stage() == node.StageResources }):
		leftOut.PoolHeld++
	case view.WhyUnknown(now) != "" || !view.Machine.Complete:
		leftOut.Unknown++
	default:
		return true
	}
	return false
}

// group is the nodes that have the same value for the request's `same` label.
type group struct {
	value     string
	size      int
	chosen    []*pb.FoundNode
	closeness int32
}

// bestGroup returns the group that supplies the most of the requested nodes. Ties go to the group whose GPUs are
// closest to their NICs, and then to the smallest group, which keeps large groups whole for large jobs.
func bestGroup(groups map[string][]*pb.FoundNode, count int) (best group) {
	for value, nodes := range groups {
		slices.SortFunc(nodes, func(a, b *pb.FoundNode) int {
			if by := b.GetHardware().GetCloseness() - a.GetHardware().GetCloseness(); by != 0 {
				return int(by)
			}
			return cmp.Compare(a.GetName(), b.GetName())
		})
		next := group{value: value, size: len(nodes), chosen: nodes[:min(len(nodes), cmp.Or(count, len(nodes)))]}
		for _, found := range next.chosen {
			next.closeness += found.GetHardware().GetCloseness()
		}
		if cmp.Or(cmp.Compare(len(best.chosen), len(next.chosen)), cmp.Compare(best.closeness, next.closeness),
			cmp.Compare(next.size, best.size), cmp.Compare(next.value, best.value)) < 0 {
			best = next
		}
	}
	return best
}
