package cleanup

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Outage is what a policy remembers of the last time that too many of its nodes were missing.
//
// The hold ends while the last nodes are still on their way back, and their grace periods have usually run
// out by then. So the targets that are left wait again, unless the operator ended the hold by raising the limit.
type Outage struct {
	// heldUnder is the maxMissingNodes that is being exceeded, or empty while nothing is held.
	heldUnder string
	recovery  ownership.Recovery
}

// Holds reports whether so many nodes are missing that all of the policy's deletions are held.
func (p *Policy) Holds(totals *Totals) bool {
	return len(totals.missing) > 0 && p.Mode != v1alpha1.CleanupDisabled && len(totals.missing) > p.allowedMissing(totals)
}

func (p *Policy) allowedMissing(totals *Totals) int {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(p.maxMissing(), len(totals.bound), true) // Compile checked it.
	return allowed
}

// HoldMessage says why Holds is true, and how to end that.
func (p *Policy) HoldMessage(totals *Totals) string {
	return fmt.Sprintf("%d of %d nodes are missing and %s allows %d, so every deletion is held. "+
		"To release them, bring the nodes back or, if they are gone for good, raise spec.maxMissingNodes to %d",
		len(totals.missing), len(totals.bound), p.describeLimit(), p.allowedMissing(totals), len(totals.missing))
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
func (p *Policy) ReviewOutage(totals *Totals, now time.Time) (recovering bool) {
	returned, heldUnder, foundMissing := totals.returned, totals.heldUnder, totals.foundMissing
	totals.returned, totals.heldUnder, totals.foundMissing = nil, "", false
	if len(totals.missing) == 0 {
		return false
	}
	allowed, limit := p.allowedMissing(totals), p.maxMissing().String()
	if len(totals.missing) > allowed {
		totals.heldUnder = limit
		return false
	}
	maps.DeleteFunc(returned, func(node string, _ time.Time) bool { return totals.missing[node] > 0 }) // Only some of its targets were bound afresh.
	// The sum finds a hold that began and ended while no planner was running.
	if heldUnder == limit || len(totals.missing)+len(returned) > allowed {
		totals.recovery = ownership.Recovery{HoldEnded: now.UTC(), LastReturn: now.UTC()}
		return true
	}
	for _, missedSince := range returned {
		if totals.includes(missedSince) {
			totals.recovery.LastReturn = now.UTC()
		}
	}
	// A policy that is created again in the midst of a recovery marks the outage's nodes afresh, and they still belong to it.
	if foundMissing && !totals.includes(totals.lastLoss) && now.Before(totals.recovery.LastReturn.Add(max(returnTime, p.grace("")))) {
		totals.recovery.HoldEnded = now.UTC()
		return true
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

// NeedsHoldEndRecorded reports whether a waiting target's record has yet to say that the hold has ended.
// Each replica notices that at a slightly different moment, and a fraction of a second is not worth a write.
func (o *Outage) NeedsHoldEndRecorded(t *Target, d Decision) bool {
	return d.State == Stale && o.includes(d.Binding.Stale.Since) &&
		(t.Recovery == nil || t.Recovery.HoldEnded.Before(later(d.Binding.Stale.Since, o.recovery.HoldEnded.Truncate(time.Second))))
}

// Record returns the text to store for a binding. While any node is missing it includes the recovery.
func (totals *Totals) Record(b *ownership.Binding) string {
	if b == nil || len(totals.missing) == 0 || totals.recovery.HoldEnded.IsZero() {
		return b.Encode()
	}
	stored := *b
	stored.Recovery = &totals.recovery
	return stored.Encode()
}

// RecoveryEnds is the time until which a Stale target, and its pods, wait for the rest
// of an outage's nodes. It is zero if the target's node was not part of an outage.
func (p *Policy) RecoveryEnds(totals *Totals, d Decision) time.Time {
	switch {
	case d.State != Stale || !totals.includes(d.Binding.Stale.Since):
		return time.Time{}
	case p.Mode == v1alpha1.CleanupImmediate:
		return totals.recovery.LastReturn.Add(returnTime)
	default:
		return totals.recovery.LastReturn.Add(max(p.grace(d.Binding.Provider), quietPeriod))
	}
}

// Due is when a Stale target's wait ends, leaving aside the few seconds that Admit adds while nodes are vanishing.
func (p *Policy) Due(totals *Totals, d Decision) time.Time {
	return later(d.Deadline, p.RecoveryEnds(totals, d))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
