package query

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// state returns a node as the API shows it. The result shares memory with the node controller, and must not be
// modified.
func (s *Server) state(view *nodecontroller.View, detail pb.View, now time.Time) *pb.NodeState {
	state := &pb.NodeState{
		Name: view.Node.GetName(), Gated: view.Gated, Held: view.Held, Unknown: view.WhyUnknown(now),
		LastError: view.Failure.GetMessage(), Kubernetes: view.Node.Node,
	}
	if view.Node.RecordErr != nil {
		state.RecordError = view.Node.RecordErr.Error()
	}
	for _, rule := range view.RemovalsHeld {
		state.RemovalsHeld = append(state.RemovalsHeld, rule.ID)
	}
	lost := missing(view, now)
	if view.Machine != nil {
		state.Hardware = s.summarize(view.Machine.Shape).withMissing(len(lost))
		state.InventoryAge = durationpb.New(max(0, now.Sub(view.ReportedAt)).Truncate(time.Millisecond))
	}
	if detail == pb.View_VIEW_BASIC {
		state.Kubernetes = withoutAnnotations(view.Node.Node)
		return state
	}
	state.Missing, state.Joined, state.BeforeBoot = lost, timestamp(view.Joined), view.ConditionsBeforeBoot
	state.PendingEdits = view.Memory.PendingEdits()
	if view.Machine != nil {
		state.Inventory = view.Machine.Inventory()
	}
	if baseline := view.Baseline(); len(baseline) > 0 {
		state.Baseline = make(map[string]int32, len(baseline))
		for model, count := range baseline {
			state.Baseline[model] = int32(count)
		}
	}
	return state
}

// missing returns the devices that a node has lost. It returns none while the hardware is not known, because no device
// can then be said to be lost.
func missing(view *nodecontroller.View, now time.Time) []*pb.Device {
	if view.WhyUnknown(now) != "" {
		return nil
	}
	return view.Machine.Missing(view.Baseline().Max(view.Machine.Tracked))
}

func withoutAnnotations(node *pb.Node) *pb.Node {
	return &pb.Node{
		Name: node.GetName(), Uid: node.GetUid(), ResourceVersion: node.GetResourceVersion(), Created: node.GetCreated(),
		Labels: node.GetLabels(), Taints: node.GetTaints(), Resources: node.GetResources(), PluginResources: node.GetPluginResources(),
		Conditions: node.GetConditions(), Unschedulable: node.GetUnschedulable(), ProviderId: node.GetProviderId(), System: node.GetSystem(),
	}
}

// timestamp converts a time to protobuf, and returns nil for the zero time.
func timestamp(at time.Time) *timestamppb.Timestamp {
	if at.IsZero() {
		return nil
	}
	return timestamppb.New(at)
}
