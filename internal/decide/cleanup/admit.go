package cleanup

import (
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	// Under Auto a deletion waits until no node has vanished for quietPeriod, so that an outage which
	// takes a few seconds is counted whole, even by a policy whose grace period is shorter than that.
	// It never waits past maxQuietWait, as a large fleet may not fall quiet at all.
	quietPeriod  = 5 * time.Second
	maxQuietWait = time.Minute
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

// Admit says when a target may be deleted, given what has become of all the policy's nodes.
func (p *Policy) Admit(totals *Totals, d Decision, now time.Time) Admission {
	if d.State != Stale || p.Mode == v1alpha1.CleanupDisabled {
		return Admission{}
	}
	if p.Holds(totals) {
		return Admission{At: d.Deadline, Held: true}
	}
	if p.Mode == v1alpha1.CleanupAuto {
		quiet := totals.lastLoss.Add(quietPeriod)
		if latest := d.Binding.Stale.Since.Add(maxQuietWait); quiet.After(latest) {
			quiet = latest
		}
		d.Deadline = later(d.Deadline, quiet)
	}
	recovered := p.RecoveryEnds(totals, d)
	return Admission{At: later(d.Deadline, recovered), Now: p.isDue(d, now) && !now.Before(recovered)}
}

// inspections is how often in one grace period a waiting volume is checked for use.
const inspections = 12

// NextInspection returns when to check next whether a waiting volume has come into use on the machine that took its node's name, or the
// zero time for never. A check at the deadline alone could fall between two runs of the pod that uses it.
func (p *Policy) NextInspection(t *Target, d Decision, after time.Time) time.Time {
	if d.State != Stale || d.Removed || t.Claim == "" || t.Claim == ownership.Unclaimed || !p.Enforces() {
		return time.Time{}
	}
	since, interval := d.Binding.Stale.Since, max(p.grace(d.Binding.Provider)/inspections, time.Second)
	if next := since.Add(max(0, after.Sub(since)).Truncate(interval) + interval); next.Before(d.Deadline) {
		return next
	}
	return time.Time{}
}

// RecheckEnds is the time until which a deletion waits because it was already overdue when the planner began
// to watch the policy's targets. The cluster may just have been restored from a backup that was taken while
// the node was away, and then the node needs time to register again. For any other deletion it is zero.
func (p *Policy) RecheckEnds(d Decision, due, watchedSince time.Time) time.Time {
	if d.State != Stale || p.Mode != v1alpha1.CleanupAuto || !due.Before(watchedSince) {
		return time.Time{}
	}
	return watchedSince.Add(min(p.grace(d.Binding.Provider), returnTime))
}
