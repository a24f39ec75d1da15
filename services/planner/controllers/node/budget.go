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

// setLimits gives the budget a rule's limits. They may be percentages of the rule's nodes, so a gate's maxUnavailable is
// unknown until those have all been counted. The budget withholds removals until then by itself.
func (c *Controller) setLimits(t *ruleTotals) {
	c.Budget.SetRemovalLimit(t.rule.ID, budget.RemovalLimit{Rule: t.rule, Carrying: t.Carrying, Unknown: t.CarryingUnknown})
	if !t.rule.SetsTaint() {
		return
	}
	slots := budget.Unknown
	if t.complete {
		slots = t.rule.MaxUnavailable.Of(t.Selected)
	}
	if t.rule.ConfiguresAdapters() && !t.progress.Proved {
		slots = min(slots, 1)
	}
	c.Budget.SetLimit(budgetKey(t.rule), budget.Limit{Slots: slots, ListedLater: t.rule.HasDefaultMaxUnavailable(), Repaired: t.rule.NodeCondition() != ""})
}

// dropLimits tells the budget that a rule has gone.
func (c *Controller) dropLimits(rule *node.Rule) {
	c.Budget.SetRemovalLimit(rule.ID, budget.RemovalLimit{})
	c.Budget.SetLimit(budgetKey(rule), budget.Limit{Slots: budget.Unlimited})
}

// usage returns what a decision uses of the rules' limits.
func (n *nodeState) usage(decision *node.Decision, sending bool) budget.Usage {
	usage := budget.Usage{WritePending: n.write.Pending(), Sending: sending}
	usage.Removal = func(rule string) node.RemovalVerdict {
		if i := slices.IndexFunc(decision.Verdicts, func(v node.Verdict) bool { return v.Rule.ID == rule && !v.Rule.DryRun }); i >= 0 {
			return decision.Verdicts[i].Removal
		}
		return node.RemovalVerdict{}
	}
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
