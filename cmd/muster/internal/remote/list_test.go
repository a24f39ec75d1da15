package remote

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// pagedPlanner has three pages. Each has one node, a part of its own, and a part that all of them repeat.
type pagedPlanner struct {
	pb.PlannerServiceClient

	known [][][]byte
}

func (p *pagedPlanner) ListNodes(_ context.Context, request *pb.ListNodesRequest, _ ...grpc.CallOption) (*pb.ListNodesResponse, error) {
	p.known = append(p.known, request.GetKnownParts())
	number := strconv.Itoa(len(p.known))
	page := &pb.ListNodesResponse{
		Nodes: []*pb.NodeState{{Name: number}}, LeftOut: &pb.LeftOut{NotSelected: 2},
		Parts: []*pb.InventoryPart{{Digest: []byte("shared")}, {Digest: []byte(number)}},
	}
	if request.GetIncludeRules() {
		page.Rules = &pb.RuleSet{DeletedRules: []string{number}}
	}
	if len(p.known) < 3 {
		page.NextPageToken = number
	}
	return page, nil
}

func TestPagesAreJoinedAndNoPartIsAskedForTwice(t *testing.T) {
	planner := &pagedPlanner{}
	var names, parts []string
	rest, err := eachPage(t.Context(), planner, &pb.ListNodesRequest{IncludeRules: true}, func(page []*pb.NodeState) { names = append(names, page[0].GetName()) })
	require.NoError(t, err)
	for _, part := range rest.GetParts() {
		parts = append(parts, string(part.GetDigest()))
	}
	assert.Equal(t, []string{"1", "2", "3"}, names)
	assert.Equal(t, []string{"shared", "1", "2", "3"}, parts)
	assert.Equal(t, [][]byte{[]byte("shared"), []byte("1"), []byte("2")}, planner.known[2])
	assert.Equal(t, []string{"1"}, rest.GetRules().GetDeletedRules())
	assert.EqualValues(t, 6, rest.GetLeftOut().GetNotSelected())
	assert.Empty(t, rest.GetNextPageToken())
}
