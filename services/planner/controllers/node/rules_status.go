package node

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// statusOf builds a rule's status from its totals. The size of the status does not grow with the fleet.
func statusOf(rule *node.Rule, generation int64, live v1alpha1.Status, totals Totals, placementWarning string) v1alpha1.ReadinessRuleStatus {
	var next v1alpha1.ReadinessRuleStatus
	next.Nodes = v1alpha1.NodeCounts{
		Selected:  count(totals.Selected),
		Converged: count(totals.ByState[node.Converged]),
		Pending:   count(totals.ByState[node.Pending]),
		Unknown:   count(totals.ByState[node.Unknown]),
		Held:      count(totals.ByState[node.Held]),
		Failed:    count(totals.ByState[node.Failed]),
	}
	if rule.Err == nil {
		for _, failure := range totals.Failures {
			failure.Message = reconcile.ClipMessage(failure.Message)
			next.Failures = append(next.Failures, failure)
		}
	}
	if totals.Use.GetHeld() {
		next.Hold = &totals.Hold
	}
	next.EditPending = !rule.DryRun && totals.EditPending > 0 && (next.Hold != nil || totals.EditPending > maxRemovals(rule, totals))
	if !rule.IsGate() {
		next.MatchedNodes = new(count(totals.Matched))
	} else {
		next.ClosedNodes, next.FirstClosedNodes = new(count(totals.Closed)), totals.FirstClosed
		if rule.DryRun && rule.Err == nil {
			next.DryRunResults = dryRunResults(rule, totals)
		}
	}
	next.Status = reconcile.NextStatus(live, generation, ready(rule, totals), degraded(rule, totals, next.NodeRuleStatus, placementWarning))
	return next
}

func count(nodes int) int32 { return int32(nodes) } //nolint:gosec // No cluster has two billion nodes.

func ready(rule *node.Rule, totals Totals) reconcile.Condition {
	switch {
	case rule.Err != nil:
		return reconcile.Condition{Reason: node.ReasonInvalidRule, Message: rule.Err.Error()}
	case rule.DryRun:
		return reconcile.Condition{True: true, Reason: "DryRun", Message: "Nothing is written; status.nodes.pending counts the nodes that would change."}
	case totals.Surplus > 0:
		return reconcile.Condition{True: true, Reason: "Enforcing", Message: fmt.Sprintf(
			"%d node(s) have a surplus of ENIs. None is ever detached, so the count applies only to new nodes.", totals.Surplus)}
	default:
		return reconcile.Condition{True: true, Reason: "Enforcing"}
	}
}

func degraded(rule *node.Rule, totals Totals, next v1alpha1.NodeRuleStatus, placementWarning string) reconcile.Condition {
	if rule.Err != nil {
		return reconcile.Condition{True: true, Reason: node.ReasonInvalidRule, Message: "What the rule owns is frozen until it is fixed."}
	}
	if limit, reached := limitReached(rule, totals); reached {
		return limit
	}
	if placementWarning != "" {
		// This warning takes precedence over the nodes' failures, which can still be seen in status.failures.
		return reconcile.Condition{True: true, Reason: "TaintNotTolerated", Message: placementWarning}
	}
	if len(next.Failures) == 0 {
		return reconcile.Condition{Reason: "AsExpected"}
	}
	first := next.Failures[0]
	if rule.Stage() == node.StageNICs && first.Reason == node.ReasonMaxUnavailable {
		// Unlike a gate, a NICPolicy is expected to use up its slots.
		return reconcile.Condition{Reason: "RollingOut", Message: strings.TrimSpace(fmt.Sprintf("%d of %d nodes wait for a slot under maxUnavailable (%s). %s",
			next.Nodes.Held, next.Nodes.Selected, rule.MaxUnavailable, deletedNodesMessage(rule, totals)))}
	}
	return reconcile.Condition{True: true, Reason: first.Reason, Message: fmt.Sprintf("%d failed and %d held of %d nodes; %s: %s",
		next.Nodes.Failed, next.Nodes.Held, next.Nodes.Selected, first.Node, first.Message)}
}

// dryRunResults summarises what a gate in dry run would do. It applies maxUnavailable to the totals, which gives the
// same numbers as admitting the nodes one by one.
func dryRunResults(rule *node.Rule, totals Totals) *v1alpha1.DryRunResults {
	counts, held := totals.Counts, wouldAwaitSlot(rule, totals)
	results := &v1alpha1.DryRunResults{
		AffectedNodes: count(counts.Selected), TaintsToAdd: count(counts.AddsTaint - held),
		TaintsToRemove: count(counts.RemovesTaint), RiskyOperations: count(counts.LacksCondition),
	}
	var parts []string
	addPart := func(nodes int, format string) {
		if nodes > 0 {
			parts = append(parts, fmt.Sprintf(format, nodes))
		}
	}
	addPart(counts.AddsTaint-held, "would add the taint to %d node(s)")
	addPart(counts.RemovesTaint, "would remove the taint from %d node(s)")
	addPart(held, "maxUnavailable would hold %d node(s) open")
	addPart(counts.LacksCondition, "%d node(s) lack a condition")
	results.Summary = cmp.Or(strings.Join(parts, "; "), "No changes needed")
	return results
}
