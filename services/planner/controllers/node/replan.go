package node

import (
	"log/slog"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// replan decides on a node again, and queues its patch if it needs one. The node may be nil.
func (c *Controller) replan(n *nodeState) { c.decide(n, false) }

// decide runs the rules on a copy of a node's facts, with the Controller's lock released, and then commits the
// decision. If the facts changed meanwhile, the node has been queued again. With send, it returns the action to send.
func (c *Controller) decide(n *nodeState, send bool) (action *pb.NodeAction) {
	if n == nil {
		return nil
	}
	n.deciding.Lock()
	defer n.deciding.Unlock()
	for {
		c.mu.RLock()
		facts, rules, possible := c.factsOf(n), c.rules, c.listed && c.rules != nil && c.nodes[n.name] == n
		c.mu.RUnlock()
		if !possible {
			return nil
		}
		stillApplies := func() bool { return c.rules == rules && c.nodes[n.name] == n }

		decision := node.Admit(facts, rules, time.Now(), func(rule *node.Rule) bool {
			c.mu.RLock()
			defer c.mu.RUnlock()
			return stillApplies() && c.Budget.Reserve(closings(rule), n.name)
		})
		writes := decision.NeedsPatch()
		if send {
			action = decision.Action()
		}

		c.mu.Lock()
		if stillApplies() {
			defer c.mu.Unlock()
			n.decidedOn, n.decidedBy = facts.Node, rules
			return c.commit(n, decision, writes, action)
		}
		c.mu.Unlock()
	}
}

// commit acts on a decision. It returns the action, if there is one, unless an earlier patch is still pending.
func (c *Controller) commit(n *nodeState, decision *node.Decision, writes bool, action *pb.NodeAction) *pb.NodeAction {
	n.facts.Memory = decision.Memory
	// A patch stays pending until a decision has seen it. Otherwise its slot could be released before it is confirmed.
	n.write.Observe(n.decidedOn.GetResourceVersion())
	if writes && n.wantedSince.IsZero() && !n.write.Pending() {
		n.wantedSince = time.Now()
	}
	switch {
	case n.write.Pending():
		action = nil // The result, or the version that it names, brings the node back here.
	case action != nil:
		n.sent = action
		n.write.Sent()
	case writes:
		c.env.Queue.Submit(c, n.name, laneFor(decision))
	default:
		n.wantedSince = time.Time{}
		n.write.ForgetFailure()
		c.env.Queue.Withdraw(c, n.name)
	}
	c.count(n, decision.Verdicts)
	c.Budget.Update(n.name, n.usage(decision, action != nil))
	if !decision.WakeAt.IsZero() {
		c.work.AddAfter(n.name, time.Until(decision.WakeAt))
	}
	c.hooks.Changed(n.name)
	return action
}

// laneFor puts closing a gate first, and opening one ahead of a rollout only when that is a recovery.
func laneFor(decision *node.Decision) reconcile.Priority {
	lane := reconcile.Bulk
	for _, verdict := range decision.Verdicts {
		switch gate := verdict.Gate; {
		case verdict.Rule.DryRun:
		case gate.AddsTaint && (gate.WillDisrupt || gate.Disrupted):
			return reconcile.Urgent
		case gate.AddsTaint, gate.RemovesTaint && gate.Disrupted:
			lane = reconcile.Prompt
		}
	}
	return lane
}

// Take implements reconcile.Source. It decides afresh, budgets included.
func (c *Controller) Take(name string) *pb.Action {
	if action := c.decide(c.stateOf(name), true); action != nil {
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

// answered returns the action that a result is for, or nil if its Node has been deleted since.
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
	if !n.write.Pending() || reconcile.Failed(result) {
		c.work.Add(name)
	}
	return action, wantedSince
}
