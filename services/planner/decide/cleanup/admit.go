package cleanup

import (
	"time"

	"github.com/nodemuster/nodemuster/services/policy"
)

const (
	// Under Auto a deletion waits until no node has vanished for settleTime, so that an outage which
	// takes a few seconds is counted whole, even by a policy whose grace period is shorter than that.
	// It never waits past maxSettle, as a large fleet may not fall quiet at all.
	settleTime = 5 * time.Second
	maxSettle  = time.Minute
	// returnTime is how long a machine that is alive may take to register again.
	returnTime = 10 * time.Minute
)

// Admission says when a Stale target may be deleted.
type Admission struct {
	// At is the deadline, or later while nodes are still vanishing or returning. It is zero under Disabled.
	At time.Time
	// Held is set while Holds is.
	Held bool
	// Now is set when At has come and nothing is held.
	Now bool
}

// Admit weighs one decision against all of the policy's nodes.
func (p *Policy) Admit(c *Census, d Decision, now time.Time) Admission {
	if d.State != Stale || p.Mode == policy.CleanupDisabled {
		return Admission{}
	}
	if p.Holds(c) {
		return Admission{At: d.Deadline, Held: true}
	}
	if p.Mode == policy.CleanupAuto {
		settled := c.lastLoss.Add(settleTime)
		if latest := d.Binding.Stale.Since.Add(maxSettle); settled.After(latest) {
			settled = latest
		}
		d.Deadline = later(d.Deadline, settled)
	}
	recovered := p.RecoveryEnds(c, d)
	return Admission{At: later(d.Deadline, recovered), Now: p.isDue(d, now) && !now.Before(recovered)}
}

// RecheckEnds is the time until which a deletion waits because it was already overdue when the planner began
// to watch the policy's targets. The cluster may just have been restored from a backup that was taken while
// the node was away, and then the node needs time to register again. For any other deletion it is zero.
func (p *Policy) RecheckEnds(d Decision, due, watchedSince time.Time) time.Time {
	if d.State != Stale || p.Mode != policy.CleanupAuto || !due.Before(watchedSince) {
		return time.Time{}
	}
	return watchedSince.Add(min(p.grace(d.Binding.Provider), returnTime))
}
