package node

import (
	"fmt"
	"log/slog"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// priorityFor returns the queue priority of a node's patch. Closing a node that is in use is the most urgent. Closing
// any other node, or reopening one that has recovered, comes next. Everything else is bulk work.
func priorityFor(decision *node.Decision) reconcile.Priority {
	priority := reconcile.Bulk
	for _, verdict := range decision.Verdicts {
		switch gate := verdict.Gate; {
		case verdict.Rule.DryRun:
		case gate.AddsTaint && (gate.WillDisrupt || gate.Disrupted):
			return reconcile.Urgent
		case gate.AddsTaint, gate.RemovesTaint && gate.Disrupted:
			priority = reconcile.Prompt
		}
	}
	return priority
}

// Take implements reconcile.Source. It decides on the node again, so that the action reflects the latest facts and
// budgets.
func (c *Controller) Take(name string) *pb.Action {
	if action := c.decide(c.stateOf(name), occasion{send: true}); action != nil {
		return &pb.Action{Kind: &pb.Action_Node{Node: action}}
	}
	return nil
}

// Done implements reconcile.Source.
func (c *Controller) Done(name string, result *pb.ApplyResponse) {
	action, wantedSince := c.answered(name, result)
	switch {
	case action == nil:
	case reconcile.Failed(result):
		slog.Warn("cannot change a node", "node", name, "changes", describe(action), "error", result.GetMessage())
	case result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED:
		c.latency.Observe(time.Since(wantedSince).Seconds())
		slog.Info("changed a node", "node", name, "changes", describe(action))
	}
}

// answered records the result of a node's patch. It returns the action that was sent, or nil if the Node has been
// deleted since.
func (c *Controller) answered(name string, result *pb.ApplyResponse) (action *pb.NodeAction, wantedSince time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[name]
	if n == nil || n.sent == nil {
		return nil, wantedSince
	}
	action, wantedSince, n.sent = n.sent, n.wantedSince, nil
	n.write.Answered(result)
	c.Budget.Answered(name, result)
	if result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED {
		n.wantedSince = time.Time{}
	}
	// While we wait for the cache to show the patch, it is the watch event that queues the node. A failure is always
	// queued, so that it reaches the rules' statuses.
	if !n.write.Pending() || reconcile.Failed(result) {
		c.work.Add(name)
	}
	return action, wantedSince
}

// describe lists an action's changes for the log. Annotations' values are left out for their length.
func describe(action *pb.NodeAction) []string {
	var changes []string
	for _, step := range action.GetSteps() {
		for _, change := range step.GetChanges() {
			key := ownership.Key{Field: change.GetField(), Name: change.GetKey()}
			switch {
			case change.GetRule() == "": // This is the change to the ownership record.
			case change.To == nil:
				changes = append(changes, fmt.Sprintf("-%s (%s: %s)", key, change.GetRule(), change.GetReason()))
			case key.Field == pb.Field_FIELD_TAINT:
				changes = append(changes, fmt.Sprintf("+%s (%s: %s)", key, change.GetRule(), change.GetReason()))
			case key.Field == pb.Field_FIELD_CONDITION:
				changes = append(changes, fmt.Sprintf("+%s=%s (%s)", key, change.GetTo(), change.GetReason()))
			case key.Field == pb.Field_FIELD_ANNOTATION:
				changes = append(changes, fmt.Sprintf("+%s (%s)", key, change.GetRule()))
			default:
				changes = append(changes, fmt.Sprintf("+%s=%s (%s)", key, change.GetTo(), change.GetRule()))
			}
		}
	}
	if changes == nil {
		return []string{"the ownership record"}
	}
	return changes
}
