package query

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// pageBytes keeps a page under the 4 MiB that gRPC clients accept by default, and limits the planner's memory. A node
// that is larger than this gets a page to itself.
const pageBytes = 2 << 20

// tokenPrefix starts every page token, so that an invalid token can be recognised. The rest of the token is the last
// name read. A node that exists throughout a listing is therefore returned exactly once, even if others are added or
// deleted.
const tokenPrefix = "after "

// ListNodes implements PlannerService.
func (s *Server) ListNodes(ctx context.Context, request *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryLimit, errTimeLimit)
	defer cancel()
	wanted, err := s.newFilter(ctx, request.GetLabelSelector(), "filter", request.GetFilter())
	if err != nil {
		return nil, err
	}
	token, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	last, valid := strings.CutPrefix(string(token), tokenPrefix)
	if request.GetPageToken() != "" && (err != nil || !valid) {
		return nil, status.Error(codes.InvalidArgument, "the page token is not one that ListNodes gave")
	}

	now := time.Now()
	page := &pb.ListNodesResponse{Time: timestamp(now), LeftOut: wanted.leftOut}
	if request.GetIncludeRules() {
		if page.Rules, err = s.ruleSet(ctx, request.GetView()); err != nil {
			return nil, asStatus(ctx, err, codes.Unavailable)
		}
	}
	var nodes [][]byte
	size, listed := proto.Size(page), map[part.Digest]bool{}
	for _, digest := range request.GetKnownParts() {
		listed[part.Digest(digest)] = true // The request's validation has checked the length.
	}
	for view := range s.index.after(last) {
		if len(nodes) > 0 && len(nodes) == int(request.GetPageSize()) {
			page.NextPageToken = tokenAfter(last)
			break
		}
		matches, err := wanted.matches(ctx, view, now)
		if err != nil {
			return nil, err
		}
		if matches {
			var state *pb.NodeState
			encoded, err := s.encode(view, request.GetView(), now, func(built *pb.NodeState) proto.Message {
				state = built
				return &pb.ListNodesResponse{Nodes: []*pb.NodeState{state}}
			})
			if err != nil {
				return nil, err
			}
			parts, partsSize := newParts(view, state, listed)
			if size += len(encoded) + partsSize; len(nodes) > 0 && size > pageBytes {
				page.NextPageToken = tokenAfter(last)
				break
			}
			nodes, page.Parts = append(nodes, encoded), append(page.Parts, parts...)
		}
		last = view.Node.GetName()
	}
	// Each node was encoded as it was read, because as messages a page's nodes take several times the memory.
	page.ProtoReflect().SetUnknown(slices.Concat(nodes...))
	return page, nil
}

// newParts returns the parts of a node's inventory that the caller does not have yet, and their size. It marks them as listed.
func newParts(view *nodecontroller.View, state *pb.NodeState, listed map[part.Digest]bool) (parts []*pb.InventoryPart, size int) {
	if len(state.GetPartDigests()) == 0 {
		return nil, 0
	}
	for _, p := range view.Machine.Parts {
		if p != nil && !listed[p.Digest] {
			listed[p.Digest] = true
			parts, size = append(parts, &pb.InventoryPart{Digest: p.Digest[:], Content: p.Content}), size+p.Size
		}
	}
	return parts, size
}

func tokenAfter(name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + name))
}
