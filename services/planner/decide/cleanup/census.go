package cleanup

import "time"

// Census totals one policy's decisions. It moves by delta, and its zero value is empty.
type Census struct {
	Outage

	Targets [StateCount]int

	// bound and missing count the targets on each node.
	bound, missing map[string]int
	lastLoss       time.Time
	// returned has the nodes that came back since the last ReviewOutage, and when each had been marked as gone.
	returned map[string]time.Time
}

// Replace takes one decision out of the totals and puts another in. The zero Decision counts as none.
func (c *Census) Replace(before, after Decision) {
	if c.bound == nil {
		c.bound, c.missing = map[string]int{}, map[string]int{}
	}
	c.add(after, 1)
	c.add(before, -1)
	if after.State == Stale && after.Binding.Stale.Since.After(c.lastLoss) {
		c.lastLoss = after.Binding.Stale.Since
	}
	if after.Returned && c.returned[after.Node()].IsZero() {
		if c.returned == nil {
			c.returned = map[string]time.Time{}
		}
		c.returned[after.Node()] = after.MissedSince
	}
}

func (c *Census) add(d Decision, delta int) {
	if d.State == Ignored {
		return
	}
	c.Targets[d.State] += delta
	move := func(counts map[string]int) {
		if counts[d.Node()] += delta; counts[d.Node()] == 0 {
			delete(counts, d.Node())
		}
	}
	if d.Binding != nil && d.State != Unbound {
		move(c.bound)
	}
	if d.Missing {
		move(c.missing)
	}
}
