package node

import (
	"time"
)

// gateTimer is an unbroken run of passing, or of failing.
type gateTimer struct {
	passing bool
	since   time.Time
}

// waitElapsed reports whether the node has been passing, or failing, for long enough.
// A streak is remembered only by asking, so any other verdict ends it.
func (g *gateEvaluation) waitElapsed(passing bool, length time.Duration) bool {
	if length <= 0 || g.proposal.Rule.DryRun || g.SkipWaits {
		return true
	}
	timer, found := g.Memory.gateTimers[g.proposal.Rule.UID]
	if !found || timer.passing != passing {
		timer = gateTimer{passing, g.now}
	}
	g.decision.Memory.gateTimers = withEntry(g.decision.Memory.gateTimers, g.proposal.Rule.UID, timer)
	if end := timer.since.Add(length); g.now.Before(end) {
		g.wakeAt(end)
		return false
	}
	return true
}
