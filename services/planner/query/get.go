package query

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var states = [...]pb.Verdict_State{
	node.Converged: pb.Verdict_STATE_CONVERGED,
	node.Unknown:   pb.Verdict_STATE_UNKNOWN,
	node.Pending:   pb.Verdict_STATE_PENDING,
	node.Held:      pb.Verdict_STATE_HELD,
	node.Failed:    pb.Verdict_STATE_FAILED,
}

// GetNode implements PlannerService.
func (s *Server) GetNode(_ context.Context, request *pb.GetNodeRequest) (*pb.GetNodeResponse, error) {
	if !s.config.Nodes.Synced() {
		return nil, errNotSynced
	}
	view, decision := s.config.Nodes.Explain(request.GetName())
	if decision == nil {
		return nil, status.Errorf(codes.NotFound, "there is no node %.253q", request.GetName())
	}
	now := time.Now()
	response := &pb.GetNodeResponse{Node: s.state(&view, pb.View_VIEW_FULL, now), Pending: decision.AllChanges(), HeldRemovals: decision.HeldRemovals}
	if view.Machine != nil {
		var included, leftOut part.Set
		included, leftOut[part.KernelConfig] = view.Machine.Parts, view.Machine.Parts[part.KernelConfig]
		included[part.KernelConfig] = nil
		response.Node.Inventory, response.Node.PartDigests = included.Join(response.GetNode().GetInventory()), leftOut.Digests()
	}
	var heldRules []string
	for _, verdict := range decision.Verdicts {
		response.Verdicts = append(response.Verdicts, explain(verdict, view.Node))
		if verdict.Gate.Held {
			heldRules = append(heldRules, verdict.Rule.ID)
		}
	}
	if len(heldRules) > 0 {
		unlimited := node.Decide(view.Facts, s.config.Nodes.Rules(), now)
		response.Held = slices.DeleteFunc(unlimited.Changes, func(change *pb.Change) bool {
			return change.To == nil || !slices.Contains(heldRules, change.GetRule())
		})
	}
	return response, nil
}

func explain(verdict node.Verdict, object *node.Node) *pb.Verdict {
	explained := &pb.Verdict{
		Rule: verdict.Rule.ID, State: states[verdict.State], Reason: verdict.Reason, Message: verdict.Message, DryRun: verdict.Rule.DryRun,
	}
	if verdict.Rule.Err != nil {
		explained.Message += ": " + verdict.Rule.Err.Error()
	}
	entry := object.Record.Rules[verdict.Rule.ID]
	for _, key := range entry.Keys {
		if value, present := key.ValueOn(object.Node); present && entry.StillOurs(key, object.Node) {
			explained.Owns = append(explained.Owns, &pb.Fact{Field: key.Field, Key: key.Name, Value: &value})
		}
	}
	if status, present := (ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: entry.Condition}).ValueOn(object.Node); present && entry.Condition != "" {
		explained.Owns = append(explained.Owns, &pb.Fact{Field: pb.Field_FIELD_CONDITION, Key: entry.Condition, Value: &status})
	}
	if closure := entry.Gate.Closed; closure != nil {
		explained.ClosedSince, explained.ClosedBecause = timestamp(closure.Since), closure.Reason
	}
	return explained
}
