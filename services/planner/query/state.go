package query

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// encode returns the bytes of the message in which wrap puts a node's state. They are sent as the answer's unknown
// fields, which the caller decodes like any others.
//
// This is most of the work of a listing or a watch. Hundreds of those may have work to do at once, and a taint would
// then wait behind them all for a core, so they share half of the cores.
func (s *Server) encode(view *nodecontroller.View, detail pb.View, now time.Time, wrap func(*pb.NodeState) proto.Message) ([]byte, error) {
	s.encoding <- struct{}{}
	defer func() { <-s.encoding }()
	encoded, err := proto.Marshal(wrap(s.state(view, detail, now)))
	if err != nil {
		return nil, status.Errorf(codes.Internal, "encoding the node %s: %v", view.Node.GetName(), err)
	}
	return encoded, nil
}

// state returns a node as the API shows it. The result shares memory with the node controller, and must not be
// modified.
func (s *Server) state(view *nodecontroller.View, detail pb.View, now time.Time) *pb.NodeState {
	hardware := view.Hardware(now)
	state := &pb.NodeState{
		Name: view.Node.GetName(), Gated: view.Gated, Held: view.Held,
		Unknown: hardware.Unknown, Faults: hardware.Faults(), UnreadableDevices: hardware.Unreadable(),
		LastError: view.Failure.GetMessage(), FailingRules: view.Failing, Kubernetes: view.Node.Node,
		NotReady: notReady(view.Node.Node), Disruption: disruption(view.Node.Node), Shortfalls: shortfalls(view, s.config.Nodes.Rules(), now),
	}
	if view.Node.RecordErr != nil {
		state.RecordError = view.Node.RecordErr.Error()
	}
	for _, rule := range view.RemovalsHeld {
		state.RemovalsHeld = append(state.RemovalsHeld, rule.ID)
	}
	lost := hardware.Missing()
	if view.Machine != nil {
		state.Hardware = s.summarize(cmp.Or(hardware.Machine, view.Machine).Shape).withMissing(len(lost))
		state.InventoryAge = durationpb.New(max(0, now.Sub(view.ReportedAt)).Truncate(time.Millisecond))
	}
	if detail == pb.View_VIEW_BASIC {
		state.Kubernetes = withoutAnnotations(view.Node.Node)
		return state
	}
	state.Missing, state.Joined, state.BeforeBoot = lost, timestamp(view.Joined), view.ConditionsBeforeBoot
	state.PendingEdits = view.Memory.PendingEdits()
	if view.Machine != nil {
		state.Inventory, state.PartDigests = view.Machine.Inventory(), view.Machine.Parts.Digests()
	}
	state.NodeFeatures, state.Adapters = view.NodeFeatures, view.Adapters.Current(now)
	if remembered := hardware.Remembered; !remembered.Baseline.IsZero() {
		state.Baseline = remembered.Baseline.Counts()
	}
	if remembered, stored := hardware.Remembered, view.Node.Record.Hardware; !remembered.Baseline.Equal(stored.Baseline) || !remembered.Faults.Equal(stored.Faults) {
		observed, _ := json.Marshal(remembered) // Only a time that is out of range could fail, and none is accepted.
		state.Observed = string(observed)
	}
	for _, closing := range slices.Backward(view.ValidRecord().History) {
		state.History = append(state.History, &pb.Closing{Rule: closing.Rule, Since: timestamp(closing.Since), Until: timestamp(closing.Until), Reason: closing.Reason})
	}
	return state
}

func withoutAnnotations(node *pb.Node) *pb.Node {
	return &pb.Node{
		Name: node.GetName(), Uid: node.GetUid(), ResourceVersion: node.GetResourceVersion(), Created: node.GetCreated(),
		Labels: node.GetLabels(), Taints: node.GetTaints(), Resources: node.GetResources(), PluginResources: node.GetPluginResources(),
		Conditions: node.GetConditions(), Unschedulable: node.GetUnschedulable(), ProviderId: node.GetProviderId(), System: node.GetSystem(),
		Deleting: node.GetDeleting(),
	}
}

// timestamp converts a time to protobuf, and returns nil for the zero time.
func timestamp(at time.Time) *timestamppb.Timestamp {
	if at.IsZero() {
		return nil
	}
	return timestamppb.New(at)
}
