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
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// pageBytes keeps a page under the 4 MiB that gRPC clients take by default, and the planner's memory
// flat. A node that is larger has a page to itself.
const pageBytes = 2 << 20

// tokenPrefix tells a page token from a stray word. The rest is the last name read, so that
// a node that is there throughout is listed exactly once, whatever else comes and goes.
const tokenPrefix = "after "

// ListNodes implements PlannerService.
func (s *Server) ListNodes(ctx context.Context, request *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryLimit, errTimeLimit)
	defer cancel()
	wanted, err := s.newFilter(request.GetLabelSelector(), "filter", request.GetFilter())
	if err != nil {
		return nil, err
	}
	token, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	last, valid := strings.CutPrefix(string(token), tokenPrefix)
	if request.GetPageToken() != "" && (err != nil || !valid) {
		return nil, status.Error(codes.InvalidArgument, "the page token is not one that ListNodes gave")
	}

	now := time.Now()
	page := &pb.ListNodesResponse{Time: stamp(now), LeftOut: wanted.leftOut}
	if request.GetIncludeRules() {
		if page.Rules, err = s.ruleSet(ctx); err != nil {
			return nil, asStatus(ctx, err, codes.Unavailable)
		}
	}
	size := proto.Size(page)
	for view := range s.index.after(last) {
		count := len(page.GetNodes())
		if count > 0 && count == int(request.GetPageSize()) {
			return continued(page, last), nil
		}
		admitted, err := wanted.admits(ctx, view, now)
		if err != nil {
			return nil, err
		}
		if admitted {
			state := s.state(view, request.GetView(), now)
			if size += proto.Size(state); count > 0 && size > pageBytes {
				return continued(page, last), nil
			}
			page.Nodes = append(page.Nodes, state)
		}
		last = view.Node.GetName()
	}
	return page, nil
}

func continued(page *pb.ListNodesResponse, last string) *pb.ListNodesResponse {
	page.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + last))
	return page
}

// ruleSet reads the rules from the API server.
func (s *Server) ruleSet(ctx context.Context) (*pb.RuleSet, error) {
	inForce := s.config.Nodes.Rules()
	set := &pb.RuleSet{AllowedDomains: inForce.Allowed}
	for _, kind := range node.Kinds() {
		if slices.Contains(inForce.UnlistedKinds, kind) {
			set.UnlistedKinds = append(set.UnlistedKinds, string(kind))
			continue
		}
		list, err := s.config.Objects.Resource(kind.Resource()).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, status.Errorf(codes.Unavailable, "the planner cannot list the rules: %v", err)
		}
		for _, object := range list.Items {
			rule := &pb.RuleSet_Rule{}
			rule.Policy, err = structpb.NewStruct(map[string]any{
				"apiVersion": object.GetAPIVersion(), "kind": string(kind), "spec": object.Object["spec"],
				"metadata": map[string]any{
					"name": object.GetName(), "uid": string(object.GetUID()), "creationTimestamp": object.GetCreationTimestamp().UTC().Format(time.RFC3339),
				},
			})
			if err != nil {
				return nil, err
			}
			if compiled := inForce.Get(ownership.RuleID(kind, object.GetName())); compiled != nil {
				rule.Seen = stamp(compiled.Seen)
			}
			set.Rules = append(set.Rules, rule)
		}
	}
	return set, nil
}
