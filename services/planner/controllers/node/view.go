package node

import (
	"iter"
	"maps"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// View is a snapshot of one node. Everything that it points to is immutable, so it can be read without a lock.
type View struct {
	node.Facts

	// Gated is set when the node carries a gate's taint, or is about to.
	Gated bool
	// Held is set when a gate would close the node, but maxUnavailable has no free slot.
	Held bool
	// RemovalsHeld has the rules whose removals on the node are held.
	RemovalsHeld []*node.Rule
	// Failing has the IDs of the enforcing rules that fail on this node in particular, other than by a shortfall.
	Failing []string
	// Failure is the result of the node's last patch, if that failed.
	Failure *pb.ApplyResponse
}

// viewOf must be called with the lock held.
func (c *Controller) viewOf(n *nodeState) View {
	view := View{Facts: c.factsOf(n), Gated: n.facts.Node.HasGateTaint, RemovalsHeld: n.removalsHeld, Failure: n.write.Failure()}
	for _, part := range n.counted {
		view.Gated = view.Gated || part.gate.Closed || !part.totals.rule.DryRun && (part.gate.WantsTaint || part.gate.RemovesTaint)
		view.Held = view.Held || part.gate.Held && part.totals.rule.IsGate()
		if rule := part.totals.rule; part.state == node.Failed && !rule.DryRun && rule.Err == nil && part.totals.failures[n].Reason != node.ReasonShortfall && n.facts.Node.RecordErr == nil {
			view.Failing = append(view.Failing, rule.ID)
		}
	}
	return view
}

// Names returns the name of every Node, sorted.
func (c *Controller) Names() []string {
	c.mu.RLock()
	names := slices.AppendSeq(make([]string, 0, len(c.nodes)), maps.Keys(c.nodes))
	c.mu.RUnlock()
	slices.Sort(names)
	return names
}

// viewsPerLock limits how many nodes are copied each time the lock is taken, so that a query never blocks decisions for
// long.
const viewsPerLock = 128

// Views yields each name with its view. The view's Node is nil if the Node has been deleted. A view is valid only until
// the next one is yielded.
func (c *Controller) Views(names []string) iter.Seq2[string, *View] {
	return func(yield func(string, *View) bool) {
		views := make([]View, min(len(names), viewsPerLock))
		for some := range slices.Chunk(names, viewsPerLock) {
			clear(views)
			c.mu.RLock()
			for i, name := range some {
				if n := c.nodes[name]; n != nil {
					views[i] = c.viewOf(n)
				}
			}
			c.mu.RUnlock()
			for i, name := range some {
				if !yield(name, &views[i]) {
					return
				}
			}
		}
	}
}

// Rules returns the rules in force. The Controller must be Synced.
func (c *Controller) Rules() *node.Rules {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.rules
}

// Explain returns a node and what is decided for it now, or a nil decision if there is no such Node. The Controller must be Synced.
func (c *Controller) Explain(name string) (view View, decision *node.Decision) {
	for _, found := range c.Views([]string{name}) {
		view = *found
	}
	if view.Node == nil {
		return view, nil
	}
	decision = node.Admit(view.Facts, c.Rules(), time.Now(), c.presentLimits(name))
	for i, verdict := range decision.Verdicts {
		decision.Verdicts[i] = withFailure(verdict, view.Failure)
	}
	return view, decision
}

// presentLimits answers as the budget would for a node, and reserves nothing.
func (c *Controller) presentLimits(name string) node.Limits {
	return node.Limits{
		HasSlot:   func(rule *node.Rule) bool { return c.Budget.HasSlot(budgetKey(rule), name) },
		Progress:  c.progressOf,
		MayRemove: func(rule *node.Rule) node.Permission { return c.Budget.RemovalPermission(rule.ID, name) },
	}
}
