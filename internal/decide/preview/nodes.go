// Package preview says what policies would do to a whole fleet. The planner's Plan call and
// `muster plan --snapshot` share it, which is why the two agree.
package preview

import (
	"context"
	"iter"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// PlanNodes says what would become of the nodes if the policies were applied over the saved rules. The caller gets those
// rules from Over. The nodes must come in order of name.
func (u *Unsaved) PlanNodes(ctx context.Context, fleet iter.Seq[node.Facts], rules *node.Rules, budgets Budgets, now time.Time) (*pb.NodePlan, error) {
	if u.Compare {
		return compareNodes(ctx, fleet, rules, budgets, now)
	}
	return Nodes(ctx, fleet, rules, budgets, now)
}

// Nodes plans every node. They must come in order of name. If maxUnavailable does not allow a taint on every failing
// node, the first by name get it, whereas a running planner taints those that it sees fail first.
func Nodes(ctx context.Context, fleet iter.Seq[node.Facts], rules *node.Rules, budgets Budgets, now time.Time) (*pb.NodePlan, error) {
	plan, limits := newNodePlan(), newLimits(budgets)
	err := limits.decideAll(ctx, fleet, rules, now, func(_ node.Facts, o outcome) error {
		plan.add(o)
		return plan.checkSize()
	})
	if err != nil {
		return nil, err
	}
	for id := range limits.held {
		plan.problem(id, node.ReasonMaxRemovals, "").Message = limits.holdMessage(limits.counts[id])
	}
	for _, rule := range rules.All() {
		if rule.Err != nil {
			plan.problem(rule.ID, node.ReasonInvalidRule, "").Message = rule.Err.Error()
		}
	}
	return plan.sorted(), nil
}
