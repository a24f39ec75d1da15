package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/budget"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// budgetKey names the slots under a gate's maxUnavailable.
func budgetKey(rule *node.Rule) budget.Key { return budget.Key{Class: budget.Closing, Rule: rule.ID} }

// setLimit tells the budget a gate's maxUnavailable, which may be a share of the nodes that it selects.
func (c *Controller) setLimit(t *ruleTotals) {
	switch {
	case !t.rule.HasMaxUnavailable():
	case t.complete:
		c.Budget.SetLimit(budgetKey(t.rule), t.rule.MaxUnavailable(t.Selected))
	default:
		c.Budget.SetLimit(budgetKey(t.rule), budget.Unknown)
	}
}

// usage says which slots a decision uses. Gates with no cap use them too, in case they are given one while patches are in flight.
func (n *nodeState) usage(decision *node.Decision, sending bool) budget.Usage {
	usage := budget.Usage{WritePending: n.write.Pending(), Sending: sending}
	// Between tries, a node whose patch was turned away leaves its slot to others.
	backingOff := n.write.Failure() != nil && !n.write.Pending()
	for _, verdict := range decision.Verdicts {
		if verdict.Gate.Disrupted {
			usage.Confirmed = append(usage.Confirmed, budgetKey(verdict.Rule))
		}
		if verdict.Gate.WillDisrupt && !verdict.Rule.DryRun && !backingOff {
			usage.Wanted = append(usage.Wanted, budgetKey(verdict.Rule))
		}
		if verdict.Gate.Held {
			usage.Waiting = append(usage.Waiting, budgetKey(verdict.Rule))
		}
	}
	return usage
}

// Has implements budget.Nodes.
func (c *Controller) Has(name string) bool { return c.stateOf(name) != nil }

// Refresh implements budget.Nodes.
func (c *Controller) Refresh(ctx context.Context, name string) bool {
	var nodes cache.Collection[*corev1.NodeList] = c.env.Cluster.Nodes()
	if name != "" {
		nodes = cache.Named(nodes, name)
	}
	counted := true
	_, err := cache.Each(ctx, nodes, func(object runtime.Object) { counted = c.refresh(kube.PruneNode(object.(*corev1.Node))) && counted })
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot list nodes, so capped gates may close fewer", "error", err)
	}
	return err == nil && counted
}

// refresh takes a Node from a live read. It never adds one, because that could undo a deletion
// which the watch has shown since. So it returns false for a new Node that holds a slot.
func (c *Controller) refresh(object *pb.Node) (counted bool) {
	c.mu.Lock()
	n := c.nodes[object.GetName()]
	if n != nil && kube.IsOlder(n.facts.Node.GetResourceVersion(), object.GetResourceVersion()) {
		c.setNode(object)
		n = c.nodes[object.GetName()]
		n.aheadOfWatch = true
	}
	undecided := n != nil && n.decidedOn != n.facts.Node
	c.mu.Unlock()
	if undecided {
		c.replan(n)
	}
	holdsSlot := func(entry ownership.Entry) bool { return entry.Gate.Disrupted() }
	return n != nil || !slices.ContainsFunc(slices.Collect(maps.Values(node.NewNode(object, nil).Record.Rules)), holdsSlot)
}
