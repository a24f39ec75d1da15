// Package preview says what policies would do to a whole fleet. The planner's Plan call and
// `muster plan --snapshot` share it, which is why the two agree.
package preview

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// Nodes plans every node. They must come in order of name. If maxUnavailable does not allow a taint on every failing
// node, the first by name get it, whereas a running planner taints those that it sees fail first.
func Nodes(ctx context.Context, fleet iter.Seq[node.Facts], rules *node.Rules, budgets Budgets, now time.Time) (*pb.NodePlan, error) {
	plan, unlimited := newNodePlan(), fleetCounts{}

	// The limits may be percentages of the fleet, so the nodes that depend on one are decided after all are counted.
	var limited []node.Facts
	for facts := range fleet {
		if err := cmp.Or(ctx.Err(), plan.checkSize()); err != nil {
			return nil, err
		}
		facts.SkipWaits = true
		decision := node.Decide(facts, rules, now)
		if slices.ContainsFunc(decision.Verdicts, func(v node.Verdict) bool { return v.NeedsSlot() || v.Removal.Due }) {
			limited = append(limited, facts)
		} else {
			unlimited.add(decision)
			plan.add(facts.Node.GetName(), decision)
		}
	}
	limits := newLimits(budgets, int(plan.total)+len(limited))
	if err := limits.count(ctx, unlimited, limited, rules, now); err != nil {
		return nil, err
	}
	for _, facts := range limited {
		if err := cmp.Or(ctx.Err(), plan.checkSize()); err != nil {
			return nil, err
		}
		plan.add(facts.Node.GetName(), limits.admit(facts, rules, now))
	}
	// The last decision may lack the results of the expressions that ctx stopped.
	if err := cmp.Or(ctx.Err(), plan.checkSize()); err != nil {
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
