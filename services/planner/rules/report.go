package rules

import (
	"time"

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
	if known == nil {
		return report, false
	}
	totals, counted := w.config.Fleet.Totals(known.rule)
	if !counted {
		return report, false
	}
	live, wanted := known.live, statusOf(known.rule, known.meta.Generation, known.live.Status, totals)
	if live.ObservedGeneration == wanted.ObservedGeneration {
		// After a restart every node is unknown until its probe is back, and saying so would be a write for nothing.
		reconnecting := wanted.Nodes.Unknown > live.Nodes.Unknown && time.Now().Before(w.reconnected)
		rollingOut := !known.rule.DryRun && wanted.Nodes.Pending > 0 && wanted.Nodes != live.Nodes
		if reconnecting || rollingOut && !w.progress.Allow() {
			w.statuses.TouchLater(id)
			return report, false
		}
	}
	return status.Report[policy.ReadinessRuleStatus]{Policy: status.Ref(known.kind, known.meta), Live: live, Wanted: wanted}, true
}
