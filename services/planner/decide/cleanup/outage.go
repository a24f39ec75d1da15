package cleanup

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemuster/nodemuster/services/policy"
)

// Outage is what a policy remembers of the last time that too many of its nodes were missing.
//
// The hold ends while the last nodes are still on their way back, and their grace periods have usually run
// out by then. So the targets that are left wait again, unless the operator ended the hold by raising the limit.
type Outage struct {
	// heldUnder is the maxMissingNodes that is being exceeded, or empty while nothing is held.
	heldUnder string
	recovery  policy.Recovery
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
	return fmt.Sprintf("%d of %d nodes are missing and %s allows %d, so every deletion is held. "+
		"To release them, bring the nodes back or, if they are gone for good, raise spec.maxMissingNodes to %d",
		len(c.missing), len(c.bound), p.describeLimit(), p.allowedMissing(c), len(c.missing))
}

func (p *Policy) describeLimit() string { return fmt.Sprintf("maxMissingNodes (%s)", p.maxMissing()) }

// ReportedOutage takes up the hold that an earlier planner reported in the policy's Degraded
// condition. If the limit has been changed since, the operator has already dealt with that hold.
func (p *Policy) ReportedOutage(degradedMessage string) Outage {
	if strings.Contains(degradedMessage, p.describeLimit()) {
		return Outage{heldUnder: p.maxMissing().String()}
	}
	return Outage{}
}

// ReviewOutage follows each batch of decisions, once every target is known.
// It reports whether a hold has just ended in such a way that the remaining targets wait again.
func (p *Policy) ReviewOutage(c *Census, now time.Time) (recovering bool) {
	returned, heldUnder := c.returned, c.heldUnder
	c.returned, c.heldUnder = nil, ""
	if len(c.missing) == 0 {
		return false
	}
	allowed, limit := p.allowedMissing(c), p.maxMissing().String()
	if len(c.missing) > allowed {
		c.heldUnder = limit
		return false
	}
	maps.DeleteFunc(returned, func(node string, _ time.Time) bool { return c.missing[node] > 0 }) // Only some of its targets were bound afresh.
	// The sum finds a hold that began and ended while no planner was running.
	if heldUnder == limit || len(c.missing)+len(returned) > allowed {
		c.recovery = policy.Recovery{HoldEnded: now.UTC(), LastReturn: now.UTC()}
		return true
	}
	for _, missedSince := range returned {
		if c.includes(missedSince) {
			c.recovery.LastReturn = now.UTC()
		}
	}
	return false
}

// includes reports whether a node that went missing at that time belongs to the outage. One that
// left afterwards does not, or ordinary churn could postpone the deletions for ever.
func (o *Outage) includes(missingSince time.Time) bool {
	return !missingSince.IsZero() && !missingSince.After(o.recovery.HoldEnded)
}

// Learn takes in what a target's record says of the outage. It reports whether that was a hold whose end was not known.
func (o *Outage) Learn(t *Target) (recovering bool) {
	if t.Recovery == nil {
		return false
	}
	recovering = t.Recovery.HoldEnded.After(o.recovery.HoldEnded)
	o.recovery.HoldEnded = later(o.recovery.HoldEnded, t.Recovery.HoldEnded)
	o.recovery.LastReturn = later(o.recovery.LastReturn, t.Recovery.LastReturn)
	return recovering
}

// NeedsRecording reports whether a waiting target's record has yet to say that the hold has ended.
// Each replica notices that at a slightly different moment, and a fraction of a second is not worth a write.
func (o *Outage) NeedsRecording(t *Target, d Decision) bool {
	return d.State == Stale && o.includes(d.Binding.Stale.Since) &&
		(t.Recovery == nil || t.Recovery.HoldEnded.Before(later(d.Binding.Stale.Since, o.recovery.HoldEnded.Truncate(time.Second))))
}

// Record returns the text to store for a binding. While any node is missing it includes the recovery.
func (c *Census) Record(b *policy.Binding) string {
	if b == nil || len(c.missing) == 0 || c.recovery.HoldEnded.IsZero() {
		return b.Encode()
	}
	stored := *b
	stored.Recovery = &c.recovery
	return stored.Encode()
}

// RecoveryEnds is the time until which a Stale target, and its pods, wait for the rest
// of an outage's nodes. It is zero if the target's node was not part of an outage.
func (p *Policy) RecoveryEnds(c *Census, d Decision) time.Time {
	switch {
	case d.State != Stale || !c.includes(d.Binding.Stale.Since):
		return time.Time{}
	case p.Mode == policy.CleanupImmediate:
		return c.recovery.LastReturn.Add(returnTime)
	default:
		return c.recovery.LastReturn.Add(max(p.grace(d.Binding.Provider), settleTime))
	}
}

// Due is when a Stale target's wait ends, leaving aside the few seconds that Admit adds while nodes are vanishing.
func (p *Policy) Due(c *Census, d Decision) time.Time { return later(d.Deadline, p.RecoveryEnds(c, d)) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
