package node

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// progressPerSecond limits the status writes that only show a rollout's progress, across all rules. If two hundred
// rules each wrote their status every second, the rollout's own patches would be starved.
const progressPerSecond = 5

// report renders a rule's status. It returns false if the status is not ready to be written, or should be put off.
func (w *RuleWatcher) report(id string) (report reconcile.StatusReport[v1alpha1.ReadinessRuleStatus], ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	saved := w.saved[id]
	if saved == nil || w.postponed[id] != nil {
		return report, false
	}
	totals, counted := w.nodes.Totals(saved.Rule)
	warning, placed := w.placementWarnings[saved.Rule]
	if !counted || saved.Rule.IsGate() && !placed {
		return report, false
	}
	live, wanted := saved.Status, statusOf(saved.Rule, saved.Meta.Generation, saved.Status.Status, totals, warning)
	if live.ObservedGeneration == wanted.ObservedGeneration && holdID(live) == holdID(wanted) {
		rollingOut := !saved.Rule.DryRun && wanted.Nodes.Pending > 0 && wanted.Nodes != live.Nodes
		if w.showsOnlyARestart(saved.Rule, live, wanted) || rollingOut && !w.progressLimiter.Allow() {
			w.statuses.TouchLater(id)
			return report, false
		}
	}
	w.warnOfLimit(saved, wanted)
	return reconcile.StatusReport[v1alpha1.ReadinessRuleStatus]{Policy: reconcile.PolicyRef(saved.Rule.Kind, &saved.Meta), Live: live, Wanted: wanted}, true
}

func holdID(status v1alpha1.ReadinessRuleStatus) string {
	return ptr.Deref(status.Hold, v1alpha1.Hold{}).ID
}

// showsOnlyARestart reports whether a status differs from the stored one only because this planner has just started.
// Nodes are unknown until their probes reconnect, and a held node is pending until failAfter has elapsed again.
func (w *RuleWatcher) showsOnlyARestart(rule *node.Rule, live, wanted v1alpha1.ReadinessRuleStatus) bool {
	since := time.Since(w.probesDueAt)
	if wanted.Nodes.Unknown > live.Nodes.Unknown {
		return since < 0
	}
	heldAgain, waiting := wanted.Nodes, live.Nodes.Held-wanted.Nodes.Held
	heldAgain.Held, heldAgain.Pending = heldAgain.Held+waiting, heldAgain.Pending-waiting
	return since < rule.FailAfter() && waiting > 0 && heldAgain == live.Nodes && ptr.Equal(live.ClosedNodes, wanted.ClosedNodes)
}
