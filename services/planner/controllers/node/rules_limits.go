package node

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// reasonWouldBeHeld is why a dry run is Degraded when enforcing it would pass maxRemovals.
const reasonWouldBeHeld = "WouldBeHeld"

// limitReached returns the Degraded condition of a rule that one of its limits holds back, or would if it were enforced.
func limitReached(rule *node.Rule, totals Totals) (condition reconcile.Condition, reached bool) {
	example := func(reason string) string {
		for _, failure := range totals.Failures {
			if failure.Reason == reason {
				return fmt.Sprintf(" On %s: %s", failure.Node, failure.Message)
			}
		}
		return ""
	}
	switch {
	case totals.Use.GetHeld():
		condition.Reason, condition.Message = node.ReasonMaxRemovals, rule.HoldMessage(int(totals.Hold.Nodes))+example(node.ReasonMaxRemovals)
	case rule.IsGate() && totals.AwaitingSlot > 0:
		condition.Reason, condition.Message = node.ReasonMaxUnavailable, capMessage(rule, totals)+example(node.ReasonMaxUnavailable)
	case !rule.DryRun && totals.Stalled > 0 && totals.Stalled+totals.Disrupted > rule.MaxUnavailable.Of(totals.Selected):
		condition.Reason, condition.Message = node.ReasonMaxUnavailable, fmt.Sprintf(
			"%d of %d nodes are closed, which is more than maxUnavailable (%s), because %d new or rebooted node(s) have not passed in ten minutes. "+
				"If the gate is mistaken, correct it. Otherwise `muster explain NODE` says what a node lacks.", totals.Closed, totals.Selected, rule.MaxUnavailable, totals.Stalled)
	case rule.DryRun && totals.DueRemoval > 0 && min(totals.DueRemoval+int(totals.Use.GetRecentRemovals()), totals.FleetSize) > maxRemovals(rule, totals):
		condition.Reason, condition.Message = reasonWouldBeHeld, rule.WouldHoldMessage(totals.DueRemoval)
	}
	condition.True = condition.Reason != ""
	return condition, condition.True
}

func maxRemovals(rule *node.Rule, totals Totals) int {
	return rule.MaxRemovals.Of(totals.Carrying + int(totals.Use.GetLostKeys()))
}

func capMessage(rule *node.Rule, totals Totals) string {
	return fmt.Sprintf("%d of %d nodes fail and are held, because maxUnavailable (%s) is used up. %s"+
		"If the gate is mistaken, correct it. Otherwise repair the closed nodes, or raise maxUnavailable.",
		totals.AwaitingSlot, totals.Selected, rule.MaxUnavailable, deletedNodesMessage(rule, totals))
}

// deletedNodesMessage returns a sentence and a space if deleted Nodes keep some of a rule's slots, and otherwise "".
func deletedNodesMessage(rule *node.Rule, totals Totals) string {
	deleted, length := totals.Use.GetDeletedNodes(), "ten minutes"
	if deleted == 0 {
		return ""
	}
	if rule.NodeCondition() != "" {
		length = "an hour"
	}
	return fmt.Sprintf("%d deleted node(s) keep a slot for %s. ", deleted, length)
}

// wouldAwaitSlot returns how many nodes a gate in dry run would hold open.
func wouldAwaitSlot(rule *node.Rule, totals Totals) int {
	free := rule.MaxUnavailable.Of(totals.Selected) - totals.Disrupted - int(totals.Use.GetDeletedNodes())
	return max(0, totals.WillDisrupt-max(0, free))
}

// warnOfLimit records a Warning Event when a rule's status is about to say that it has reached a limit. The status is
// written only by the leader, and says whether an earlier leader has already warned.
func (w *RuleWatcher) warnOfLimit(saved *savedRule, wanted v1alpha1.ReadinessRuleStatus) {
	limit, message := reportedLimit(wanted)
	if stored, _ := reportedLimit(saved.Status); limit != "" && limit != stored && limit != w.warned[saved.Rule.ID] {
		slog.Warn("a rule has reached a limit", "rule", saved.Rule.ID, "message", message)
		reason := "RemovalsHeld"
		if wanted.Hold == nil {
			reason = "GateAtCap"
		}
		w.env.Events.Warning(reconcile.PolicyRef(saved.Rule.Kind, &saved.Meta), reason, message)
	}
	w.warned[saved.Rule.ID] = limit
}

// reportedLimit identifies the hold or the cap that a status reports, and returns its message. Both are empty if it
// reports neither.
func reportedLimit(status v1alpha1.ReadinessRuleStatus) (limit, message string) {
	switch condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDegraded); {
	case condition == nil:
		return "", ""
	case status.Hold != nil:
		return status.Hold.ID, condition.Message
	case condition.Reason == node.ReasonMaxUnavailable:
		return condition.Reason, condition.Message
	default:
		return "", ""
	}
}

// WarnOfAbsentRules records a Warning Event for each hold of a rule that is absent, which has no status to show it in.
// It runs until ctx ends, and is for the leader to call.
func (c *Controller) WarnOfAbsentRules(ctx context.Context) {
	var warned map[string]v1alpha1.Hold
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		holds := c.Budget.Holds()
		for id, hold := range holds {
			if c.Rules().Get(id) == nil && warned[id].ID != hold.ID {
				rule := node.AbsentRule(id)
				message := rule.HoldMessage(int(hold.Nodes))
				slog.WarnContext(ctx, "a rule is absent", "rule", id, "message", message)
				c.env.Events.Warning(reconcile.PolicyRef(rule.Kind, &metav1.ObjectMeta{Name: rule.Name}), "RemovalsHeld", message)
			}
		}
		warned = holds
	}, time.Second)
}
