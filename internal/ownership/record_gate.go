package ownership

import (
	"maps"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
)

// Gate is the state of a ReadinessRule on a Node. A NICPolicy uses it too, for its taint and its slot.
type Gate struct {
	// UID is the rule's UID. A rule that is deleted and created again under the same name does not count the earlier
	// rule's passes.
	UID string `json:"uid"`
	// Passed is set once the node has passed the gate. A per-boot gate clears it at each reboot.
	Passed bool `json:"passed,omitempty"`
	// PassedChecks is a Digest of the checks and conditions that the node last passed. Only a gate with a nodeCondition
	// records it.
	PassedChecks string `json:"passedChecks,omitempty"`
	// PassedIn is the boot id in which it last passed them.
	PassedIn string `json:"passedIn,omitempty"`
	// Boot is the boot id that a per-boot gate last saw.
	Boot      string     `json:"boot,omitempty"`
	Reboot    *Reboot    `json:"reboot,omitempty"`
	Closed    *Closure   `json:"closed,omitempty"`
	LastMatch *LastMatch `json:"basis,omitempty"`
	// Overridden is the closure that an override has lifted. It applies again once the override ends.
	Overridden *Closure `json:"overridden,omitempty"`
	// Rollout is set only for a NICPolicy.
	Rollout Rollout `json:"rollout,omitzero"`
}

// Disrupted reports whether the node counts against the rule's maxUnavailable.
func (g Gate) Disrupted() bool {
	return g.Closed != nil && (g.Closed.WasOpen || g.Closed.HoldsSlot) || g.Rollout.Slot != ""
}

// Accept returns the state without what it remembers of losses and failures.
func (g Gate) Accept() Gate {
	if g.LastMatch, g.Overridden = nil, nil; g.Closed != nil {
		g.Closed = &Closure{Since: g.Closed.Since, Reason: g.Closed.Reason, WasOpen: g.Closed.WasOpen, HoldsSlot: g.Closed.HoldsSlot}
	}
	return g
}

// OfMachine returns the part of the state that belongs to the machine and not to its Node. It has no slot.
func (g Gate) OfMachine() Gate {
	kept := Gate{LastMatch: g.LastMatch, Overridden: g.Overridden}
	if g.Closed != nil && (!g.Closed.Devices.IsZero() || g.Closed.AwaitsAccept) {
		closure := *g.Closed
		closure.WasOpen, closure.HoldsSlot = false, false
		kept.Closed = &closure
	}
	if kept != (Gate{}) {
		kept.UID = g.UID
	}
	return kept
}

func (g Gate) equal(other Gate) bool {
	return g.UID == other.UID && g.Passed == other.Passed && g.PassedChecks == other.PassedChecks && g.PassedIn == other.PassedIn && g.Boot == other.Boot &&
		g.Rollout.equal(other.Rollout) &&
		bothEqual(g.Reboot, other.Reboot, func(a, b *Reboot) bool { return a.StaleUntil.Equal(b.StaleUntil) }) &&
		bothEqual(g.Closed, other.Closed, (*Closure).equal) && bothEqual(g.Overridden, other.Overridden, (*Closure).equal) &&
		bothEqual(g.LastMatch, other.LastMatch, func(a, b *LastMatch) bool { return a.Lost == b.Lost && maps.Equal(a.Labels, b.Labels) })
}

func bothEqual[T any](a, b *T, equal func(a, b *T) bool) bool {
	return a == b || a != nil && b != nil && equal(a, b)
}

// Reboot is recorded when a per-boot gate notices a reboot, and is removed when the node next passes.
type Reboot struct {
	// StaleUntil is the latest time at which one of the gate's conditions is known to have been reported before the
	// reboot. If the probe has not said when this boot began, only conditions reported after StaleUntil count.
	StaleUntil time.Time `json:"staleUntil,omitzero"`
}

// Closure says when and why a gate closed a node.
type Closure struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// WasOpen is set if the node was in use when the gate closed it.
	WasOpen bool `json:"tripped,omitempty"`
	// HoldsSlot is set if the node counts against maxUnavailable although it is not known to have been in use: the gate
	// gave it a NoExecute taint, or found it closed after its record was lost.
	HoldsSlot bool `json:"slot,omitempty"`
	// AwaitsAccept is set while a gate whose recovery is Manual waits for `muster accept`.
	AwaitsAccept bool `json:"manual,omitempty"`
	// Devices are those that the node had while a hardware check was failing. The gate does not open without one of
	// them, because the check may then pass only because the faulty device has gone.
	Devices baseline.Baseline `json:"devices,omitzero"`
	// Suspects has the addresses of devices that failed the check. If a pod takes one, it is not assumed to be well.
	Suspects []string `json:"suspects,omitempty"`
}

func (c *Closure) equal(other *Closure) bool {
	return c.Since.Equal(other.Since) && c.Reason == other.Reason && c.WasOpen == other.WasOpen && c.HoldsSlot == other.HoldsSlot &&
		c.AwaitsAccept == other.AwaitsAccept && c.Devices.Equal(other.Devices) && slices.Equal(c.Suspects, other.Suspects)
}

// LastMatch describes the node as it was when a gate's selector last matched. It is recorded only if the selector uses
// labels that come from hardware, so that the gate keeps selecting a node that loses those labels along with its
// hardware.
type LastMatch struct {
	// Labels has the values that those labels had.
	Labels map[string]string `json:"labels,omitempty"`
	// Lost is set if hardware may have been lost since then that the baseline does not show. It comes from a version 1
	// record, which had no drivers or links.
	Lost bool `json:"lost,omitempty"`
}

// MaxHistory is how many closings a record keeps.
const MaxHistory = 5

// Closing is a time during which a gate had closed the node.
type Closing struct {
	Rule   string    `json:"rule"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

func (c Closing) equal(other Closing) bool {
	return c.Rule == other.Rule && c.Since.Equal(other.Since) && c.Until.Equal(other.Until) && c.Reason == other.Reason
}
