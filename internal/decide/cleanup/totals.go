package cleanup

import "time"

// Totals totals one policy's decisions. It moves by delta, and its zero value is empty.
type Totals struct {
	Outage

	Targets [StateCount]int

	// bound and missing count the targets on each node. unapproved is the part of missing that no approval covers.
	bound, missing, unapproved map[string]int
	lastLoss                   time.Time
	// foundMissing is set when a target whose node is missing was first seen without this policy's mark.
	foundMissing bool
	// returned has the nodes that came back since the last ReviewOutage, and when each had been marked as gone.
	returned map[string]time.Time
}

// Replace takes one decision out of the totals and puts another in. The zero Decision counts as none.
func (totals *Totals) Replace(before, after Decision) {
	if totals.bound == nil {
		totals.bound, totals.missing, totals.unapproved = map[string]int{}, map[string]int{}, map[string]int{}
	}
	totals.add(after, 1)
	totals.add(before, -1)
	if after.State == Stale && after.Binding.Stale.Since.After(totals.lastLoss) {
		totals.lastLoss = after.Binding.Stale.Since
	}
	totals.foundMissing = totals.foundMissing || before.State == Ignored && after.Step == Mark
	if after.ReturnedFrom != nil && totals.returned[after.Node()].IsZero() {
		if totals.returned == nil {
			totals.returned = map[string]time.Time{}
		}
		totals.returned[after.Node()] = after.ReturnedFrom.Stale.Since
	}
}

func (totals *Totals) add(d Decision, delta int) {
	if d.State == Ignored {
		return
	}
	totals.Targets[d.State] += delta
	move := func(counts map[string]int) {
		if counts[d.Node()] += delta; counts[d.Node()] == 0 {
			delete(counts, d.Node())
		}
	}
	if d.Binding != nil && d.State != Unbound {
		move(totals.bound)
	}
	if d.Missing {
		move(totals.missing)
	}
	if d.Missing && !d.Approved {
		move(totals.unapproved)
	}
}
