package rules

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// progressPerSecond is shared by all enforcing rules while they roll out. Two
// hundred of them, each writing its status every second, would starve the rollout.
const progressPerSecond = 5

// report renders a rule's status, unless writing it now would only be noise.
func (w *Watcher) report(id string) (report status.Report[policy.ReadinessRuleStatus], ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.objects[id]
	// A gate waits for the Deployments, so that a restart does not withdraw its warning and then repeat it.
	if known == nil || known.kind == policy.KindReadinessRule && len(w.pods) < len(components) {
		return report, false
	}
	totals, counted := w.config.Fleet.Totals(known.rule)
	if !counted {
		return report, false
	}
	live, wanted := known.live, statusOf(known.rule, known.meta.Generation, known.live.Status, totals, w.placementWarning(known.rule))
	if live.ObservedGeneration == wanted.ObservedGeneration {
		rollingOut := !known.rule.DryRun && wanted.Nodes.Pending > 0 && wanted.Nodes != live.Nodes
		if w.showsOnlyARestart(known.rule, live, wanted) || rollingOut && !w.progress.Allow() {
			w.statuses.TouchLater(id)
			return report, false
		}
	}
	return status.Report[policy.ReadinessRuleStatus]{Policy: status.Ref(known.kind, known.meta), Live: live, Wanted: wanted}, true
}

// showsOnlyARestart reports whether a status differs by what this planner has yet to learn again:
// every node is unknown until its probe is back, and a held one waits out failAfter once more.
func (w *Watcher) showsOnlyARestart(rule *decide.Rule, live, wanted policy.ReadinessRuleStatus) bool {
	since := time.Since(w.reconnected)
	if wanted.Nodes.Unknown > live.Nodes.Unknown {
		return since < 0
	}
	heldAgain, waiting := wanted.Nodes, live.Nodes.Held-wanted.Nodes.Held
	heldAgain.Held, heldAgain.Pending = heldAgain.Held+waiting, heldAgain.Pending-waiting
	return since < rule.FailAfter() && waiting > 0 && heldAgain == live.Nodes && ptr.Equal(live.ClosedNodes, wanted.ClosedNodes)
}
