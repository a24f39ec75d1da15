package node

import (
	"time"
)

// gateTimer records since when a node has been passing, or failing, without interruption.
type gateTimer struct {
	passing bool
	since   time.Time
}

// waitElapsed reports whether the node has been passing, or failing, for the given length of time. The timer is carried
// into the next decision only by this call, so a decision that does not call it resets the timer.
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
