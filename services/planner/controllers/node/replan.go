package node

import (
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// replan decides on a node again, and queues its patch if it needs one. The node may be nil.
func (c *Controller) replan(n *nodeState) { c.decide(n, occasion{}) }

// DecideNow decides on a node before it returns, if there is such a Node.
func (c *Controller) DecideNow(name string) { c.replan(c.stateOf(name)) }

// occasion says why a decision is made.
type occasion struct {
	// send is set if the action is wanted now. inBurst is set if many other nodes are waiting for a decision.
	send, inBurst bool
}

// decide makes a decision on a node and commits it. If the occasion is to send, it returns the action.
//
// The rules run on a copy of the node's facts, without the Controller's lock. If the rules change meanwhile, decide
// starts again. If only the facts change, the event that changed them has queued the node again.
func (c *Controller) decide(n *nodeState, why occasion) (action *pb.NodeAction) {
	if n == nil {
		return nil
	}
	n.deciding.Lock()
	defer n.deciding.Unlock()
	for {
		c.mu.RLock()
		facts, rules, possible := c.factsOf(n), c.rules, c.listed && c.rules != nil && c.nodes[n.name] == n
		facts.Paces = c.pacesOf(n, why.inBurst)
		c.mu.RUnlock()
		if !possible {
			return nil
		}
		stillApplies := func() bool { return c.rules == rules && c.nodes[n.name] == n }

		decision := node.Admit(facts, rules, time.Now(), node.Limits{
			HasSlot: func(rule *node.Rule) bool {
				c.mu.RLock()
				defer c.mu.RUnlock()
				return stillApplies() && c.Budget.Reserve(budgetKey(rule), n.name)
			},
			Progress: c.progressOf,
			MayRemove: func(rule *node.Rule) node.Permission {
				c.mu.RLock()
				defer c.mu.RUnlock()
				if !stillApplies() {
					return node.Counting
				}
				return c.Budget.MayRemove(rule.ID, n.name)
			},
		})
		writes := decision.NeedsPatch() && !isPutOff(decision)
		if why.send && writes {
			action = decision.Action()
		}

		c.mu.Lock()
		if stillApplies() {
			defer c.mu.Unlock()
			n.decidedOn, n.decidedBy = facts.Node, rules
			action = c.commit(n, decision, writes, action)
			c.passOnNICWork(n, facts.Adapters.Report, decision.NICs)
			return action
		}
		c.mu.Unlock()
	}
}

// isPutOff reports whether a node's patch waits until it is known whether its removals may go ahead, and what its
// deferred rules want, so that the node needs one patch and not two. A gate that closes never waits.
func isPutOff(decision *node.Decision) bool {
	return (decision.AwaitsCount || decision.IsPartial()) && !decision.ClosesAGate()
}

// commit applies a decision to the queue, the totals and the budget. It returns the action to send, or nil if an
// earlier patch is still pending. The caller holds the lock.
func (c *Controller) commit(n *nodeState, decision *node.Decision, writes bool, action *pb.NodeAction) *pb.NodeAction {
	n.facts.Memory, n.removalsHeld = decision.Memory, nil
	n.missing, n.faults = len(decision.Hardware.Missing()), decision.Hardware.Faults()
	for _, verdict := range decision.Verdicts {
		if verdict.Removal.Permission == node.OnHold {
			n.removalsHeld = append(n.removalsHeld, verdict.Rule)
		}
	}
	// A patch counts as pending until a decision has been made on a Node that includes it. Otherwise its slot could be
	// released before the decision that confirms it.
	n.write.Observe(n.decidedOn.GetResourceVersion())
	if writes && n.wantedSince.IsZero() && !n.write.Pending() {
		n.wantedSince = time.Now()
	}
	switch {
	case n.write.Pending():
		// The node is decided again when the patch's result arrives, or when the cache shows the patch.
		action = nil
	case action != nil:
		n.sent = action
		n.write.Sent()
	case writes:
		c.env.Queue.Submit(c, n.name, priorityFor(decision))
	default:
		n.wantedSince = time.Time{}
		n.write.ForgetFailure()
		c.env.Queue.Withdraw(c, n.name)
	}
	c.count(n, decision.Verdicts)
	c.Budget.Update(n.name, n.usage(decision, action != nil))
	c.noteDeferred(n, decision)
	if !decision.WakeAt.IsZero() {
		c.work.AddAfter(n.name, time.Until(decision.WakeAt))
	}
	c.hooks.Changed(n.name)
	return action
}
