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

// budgetKey returns the budget's key for a gate's maxUnavailable.
func budgetKey(rule *node.Rule) budget.Key { return budget.Key{Class: budget.Closing, Rule: rule.ID} }

// setLimit gives the budget a gate's maxUnavailable. That may be a percentage of the selected nodes, so it is unknown
// until they have all been counted.
func (c *Controller) setLimit(t *ruleTotals) {
	switch {
	case !t.rule.HasMaxUnavailable():
	case t.complete:
		c.Budget.SetLimit(budgetKey(t.rule), t.rule.MaxUnavailable(t.Selected))
	default:
		c.Budget.SetLimit(budgetKey(t.rule), budget.Unknown)
	}
}

// usage returns the slots that a decision uses. It includes gates with no maxUnavailable, so that the count is right if
// one is given a limit while its patches are in flight.
func (n *nodeState) usage(decision *node.Decision, sending bool) budget.Usage {
	usage := budget.Usage{WritePending: n.write.Pending(), Sending: sending}
	// A node whose patch failed does not ask for a slot while it backs off, so that it cannot block other nodes.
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

// refresh updates a node from a direct read of the API server. It never adds a node, because the watch may have shown
// its deletion since the read. It returns false if such an unknown Node uses a slot, which has then not been counted.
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
