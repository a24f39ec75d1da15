package rules

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/fleet"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// statusOf is bounded in size, whatever the size of the fleet.
func statusOf(rule *decide.Rule, generation int64, live policy.Status, totals fleet.Totals, placementWarning string) policy.ReadinessRuleStatus {
	var next policy.ReadinessRuleStatus
	next.Nodes = policy.NodeCounts{
		Selected:  count(totals.Selected),
		Converged: count(totals.ByState[decide.Converged]),
		Pending:   count(totals.ByState[decide.Pending]),
		Unknown:   count(totals.ByState[decide.Unknown]),
		Held:      count(totals.ByState[decide.Held]),
		Failed:    count(totals.ByState[decide.Failed]),
	}
	if rule.Err == nil {
		for _, failure := range totals.Failures {
			failure.Message = status.Clip(failure.Message)
			next.Failures = append(next.Failures, failure)
		}
	}
	if rule.Kind == policy.KindReadinessRule {
		next.ClosedNodes = new(count(totals.Closed))
		if rule.DryRun && rule.Err == nil {
			next.DryRunResults = preview(rule, totals.Counts)
		}
	}
	next.Status = status.Next(live, generation, ready(rule), degraded(rule, next.NodeRuleStatus, placementWarning))
	return next
}

func count(nodes int) int32 { return int32(nodes) } //nolint:gosec // No cluster has two billion nodes.

func ready(rule *decide.Rule) status.Condition {
	switch {
	case rule.Err != nil:
		return status.Condition{Reason: decide.ReasonInvalidRule, Message: rule.Err.Error()}
	case rule.DryRun:
		return status.Condition{True: true, Reason: "DryRun", Message: "Nothing is written; status.nodes.pending counts the nodes that would change."}
	default:
		return status.Condition{True: true, Reason: "Enforcing"}
	}
}

func degraded(rule *decide.Rule, next policy.NodeRuleStatus, placementWarning string) status.Condition {
	if rule.Err != nil {
		return status.Condition{True: true, Reason: decide.ReasonInvalidRule, Message: "What the rule owns is frozen until it is fixed."}
	}
	if placementWarning != "" {
		// It comes before the nodes' failures, because status.failures lists those too.
		return status.Condition{True: true, Reason: "TaintNotTolerated", Message: placementWarning}
	}
	if len(next.Failures) == 0 {
		return status.Condition{Reason: "AsExpected"}
	}
	first := next.Failures[0]
	return status.Condition{True: true, Reason: first.Reason, Message: fmt.Sprintf("%d failed and %d held of %d nodes; %s: %s",
		next.Nodes.Failed, next.Nodes.Held, next.Nodes.Selected, first.Node, first.Message)}
}

// preview applies the budget to the totals, which gives what admitting the nodes one by one would.
func preview(rule *decide.Rule, counts fleet.Counts) *policy.DryRunResults {
	held := max(0, counts.Trips-max(0, rule.Cap(counts.Selected)-counts.Tripped))
	results := &policy.DryRunResults{
		AffectedNodes: count(counts.Selected), TaintsToAdd: count(counts.Adds - held),
		TaintsToRemove: count(counts.Removes), RiskyOperations: count(counts.LacksCondition),
	}
	var parts []string
	say := func(nodes int, format string) {
		if nodes > 0 {
			parts = append(parts, fmt.Sprintf(format, nodes))
		}
	}
	say(counts.Adds-held, "would add the taint to %d node(s)")
	say(counts.Removes, "would remove the taint from %d node(s)")
	say(held, "maxUnavailable would hold %d node(s) open")
	say(counts.LacksCondition, "%d node(s) lack a condition")
	results.Summary = cmp.Or(strings.Join(parts, "; "), "No changes needed")
	return results
}
