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
// out by then. So the targets that are left wait again, unless the operator ended the hold by raising the limit
// or by approving it.
type Outage struct {
	// heldUnder is the maxMissingNodes that is being exceeded, or empty while nothing is held.
	heldUnder string
	// heldDespite is the approval that the policy had while it was held. Only a later one can have ended the hold.
	heldDespite approval
	recovery    ownership.Recovery
}

// Holds reports whether so many nodes are missing that all of the policy's deletions are held.
func (p *Policy) Holds(totals *Totals) bool {
	if len(totals.missing) == 0 || p.Mode == v1alpha1.CleanupDisabled {
		return false
	}
	missing, _, allowed := p.countNodes(totals)
	return missing > allowed
}

// countNodes returns how many nodes are missing, out of how many, and how many the limit allows. Approved nodes are left
// out of all three, so that the answer does not change as their targets are deleted.
func (p *Policy) countNodes(totals *Totals) (missing, bound, allowed int) {
	approved := p.approvedNodes(totals)
	missing, bound = len(totals.missing)-approved, len(totals.bound)-approved
	allowed, _ = intstr.GetScaledValueFromIntOrPercent(p.maxMissing(), bound, true) // Compile checked it.
	return missing, bound, allowed
}

// HoldMessage says why Holds is true, and how to end that.
func (p *Policy) HoldMessage(totals *Totals) string {
	missing, bound, allowed := p.countNodes(totals)
	var besides, approve string
	if approved := p.approvedNodes(totals); approved > 0 {
		besides = fmt.Sprintf(", besides %d already approved,", approved)
	}
	if !p.Spec.DryRun {
		approve = "run `muster approve " + ownership.RuleID(v1alpha1.KindCleanupPolicy, p.Name) + "` or "
	}
	return fmt.Sprintf("%d of %d nodes are missing%s and %s allows %d, so every deletion is held. "+
		"To release them, bring the nodes back or, if they are gone for good, %sraise spec.maxMissingNodes to %d",
		missing, bound, besides, p.describeLimit(), allowed, approve, len(totals.missing))
}

func (p *Policy) describeLimit() string { return fmt.Sprintf("maxMissingNodes (%s)", p.maxMissing()) }

// ReportedOutage takes up the hold that an earlier planner reported in the policy's Degraded
// condition. If the limit has been changed since, or that hold approved, the operator has already dealt with it.
func (p *Policy) ReportedOutage(degradedMessage string, approved bool) Outage {
	if strings.Contains(degradedMessage, p.describeLimit()) && !approved {
		return Outage{heldUnder: p.maxMissing().String(), heldDespite: p.approval}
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
	missing, _, allowed := p.countNodes(totals)
	limit := p.maxMissing().String()
	if missing > allowed {
		totals.heldUnder, totals.heldDespite = limit, p.approval
		return false
	}
	maps.DeleteFunc(returned, func(node string, _ time.Time) bool { return totals.missing[node] > 0 }) // Only some of its targets were bound afresh.
	// Counting the nodes that have returned finds a hold that began and ended while no planner was running.
	wereMissing := missing
	for _, missedSince := range returned {
		if !p.approval.covers(missedSince) {
			wereMissing++
		}
	}
	newlyApproved := p.approval.lastLoss.After(totals.heldDespite.lastLoss)
	if heldUnder == limit && !newlyApproved || wereMissing > allowed {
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
