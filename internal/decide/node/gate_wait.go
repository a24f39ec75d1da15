package node

import (
	"time"
)

// streak is an unbroken run of passing, or of failing.
type streak struct {
	passing bool
	since   time.Time
}

// waited reports whether the node has been passing, or failing, for long enough.
// A streak is remembered only by asking, so any other verdict ends it.
func (s *gating) waited(passing bool, length time.Duration) bool {
	if length <= 0 || s.claim.Rule.DryRun || s.SkipWaits {
		return true
	}
	run, found := s.Memory.streaks[s.claim.Rule.UID]
	if !found || run.passing != passing {
		run = streak{passing, s.now}
	}
	s.decision.Memory.streaks = with(s.decision.Memory.streaks, s.claim.Rule.UID, run)
	if end := run.since.Add(length); s.now.Before(end) {
		s.wakeAt(end)
		return false
	}
	return true
}
