package cleanup

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemuster/nodemuster/services/policy"
)

// Under Auto a deletion waits until no node has vanished for settleTime, so that an outage which
// takes a few seconds is counted whole, even by a policy whose grace period is shorter than that.
// It never waits past maxSettle, as a large fleet may not fall quiet at all.
const (
	settleTime = 5 * time.Second
	maxSettle  = time.Minute
)

// Census totals one policy's decisions. It moves by delta, and its zero value is empty.
type Census struct {
	Targets [StateCount]int

	// bound and missing count the targets on each node.
	bound, missing map[string]int
	lastLoss       time.Time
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
	if d.Binding != nil {
		move(c.bound)
	}
	if d.Missing {
		move(c.missing)
	}
}

// Holds reports whether so many nodes are missing that all of the policy's deletions are held.
func (p *Policy) Holds(c *Census) bool {
	return len(c.missing) > 0 && p.Mode != policy.CleanupDisabled && len(c.missing) > p.allowedMissing(c)
}

func (p *Policy) allowedMissing(c *Census) int {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(p.maxMissing(), len(c.bound), true) // Compile checked it.
	return allowed
}

// HoldMessage says why Holds is true, and how to end that.
func (p *Policy) HoldMessage(c *Census) string {
	return fmt.Sprintf("%d of %d nodes are missing and maxMissingNodes (%s) allows %d, so every deletion is held. "+
		"To release them, bring the nodes back or, if they are gone for good, raise spec.maxMissingNodes to %d",
		len(c.missing), len(c.bound), p.maxMissing(), p.allowedMissing(c), len(c.missing))
}

// Admission says when a Stale target may be deleted.
type Admission struct {
	// At is the deadline, or a little later while nodes are still vanishing and nothing is held. It is zero under Disabled.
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
	held := p.Holds(c)
	if p.Mode == policy.CleanupAuto && !held {
		settled := c.lastLoss.Add(settleTime)
		if latest := d.Binding.Stale.Since.Add(maxSettle); settled.After(latest) {
			settled = latest
		}
		if settled.After(d.Deadline) {
			d.Deadline = settled
		}
	}
	return Admission{At: d.Deadline, Held: held, Now: !held && p.isDue(d, now)}
}

// Keeps reports whether this policy, with this decision, stops another from deleting a target that both select.
func (p *Policy) Keeps(c *Census, d Decision, now time.Time) bool {
	return p.Enforces() && (d.State == Bound || d.State == Stale && !p.Admit(c, d, now).Now)
}
