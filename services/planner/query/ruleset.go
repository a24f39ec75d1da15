package query

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// ruleSet returns the rules for a snapshot that can be planned against offline. It lists them from the API server,
// because the planner keeps only their compiled form and not their specs.
func (s *Server) ruleSet(ctx context.Context, view pb.View) (*pb.RuleSet, error) {
	inForce := s.config.Nodes.Rules()
	set := &pb.RuleSet{
		AllowedDomains: inForce.Allowed, DeletedRules: sets.List(inForce.Deleted.Clone().Insert(inForce.RecentlyDeleted...)), Budgets: s.config.Nodes.Budget.Uses(),
		FeatureNamespaces: s.config.Nodes.KnownFeatureNamespaces(ctx),
	}
	if view != pb.View_VIEW_BASIC {
		set.SpecDigests = s.specDigests()
	}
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
				rule.Seen, rule.HadClosedNodes = timestamp(compiled.Seen), compiled.HadClosedNodes
			}
			set.Rules = append(set.Rules, rule)
		}
	}
	return set, nil
}
