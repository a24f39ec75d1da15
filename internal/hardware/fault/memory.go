package fault

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// Memory is what is known of a machine's faults in one boot, and that a probe forgets when it restarts. It is stored in
// the Node's record, so the JSON names must not change. Its methods return changed copies.
type Memory struct {
	// Boot is the boot id. It may be empty, and then no reboot can be noticed.
	Boot string `json:"boot,omitempty"`
	// FirstNewLine is the sequence number of the first line that was not old when the log was first read in this boot.
	FirstNewLine *uint64 `json:"logFrom,omitempty"`
	// Faults are sorted by key.
	Faults []Remembered `json:"list,omitempty"`

	// sawAcceptance is set once Accept has been called.
	sawAcceptance bool
}

// Remembered is a fault that outlasts the report that showed it: a Fatal one from the log, one from a counter, or a
// device that did not respond when it was last awake.
type Remembered struct {
	Key

	Severity Severity `json:"severity"`
	Message  string   `json:"message,omitempty"`
	// Sequence and Until tell one occurrence of the fault from the next. A counter's fault also ends at Until.
	Sequence uint64    `json:"line,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Accepted is set if an operator has accepted this occurrence. While AwaitsReport is set too, the occurrence may be
	// out of date, and the acceptance will cover the one in the next report.
	Accepted     bool `json:"accepted,omitempty"`
	AwaitsReport bool `json:"awaitsReport,omitempty"`
}

const (
	// MaxRemembered limits the faults in a Memory. Past it, the least severe are forgotten.
	MaxRemembered = 64
	// maxUntilLag is how far the stored end of a fault may fall behind, so that a rising counter causes few writes.
	maxUntilLag = 10 * time.Minute
)

// IsZero reports whether there is nothing to store.
func (m Memory) IsZero() bool { return m.FirstNewLine == nil && len(m.Faults) == 0 }

// Equal reports whether two memories are stored the same.
func (m Memory) Equal(other Memory) bool { return m.matches(other, Remembered.equal) }

// StandsFor reports whether a stored memory is close enough to a later one that it need not be written again.
func (m Memory) StandsFor(later Memory) bool {
	return m.matches(later, func(stored, next Remembered) bool {
		if !stored.Accepted && next.Until.Sub(stored.Until) < maxUntilLag {
			next.Sequence, next.Until = stored.Sequence, stored.Until
		}
		return stored.equal(next)
	})
}

func (m Memory) matches(other Memory, same func(a, b Remembered) bool) bool {
	return m.IsZero() && other.IsZero() || m.Boot == other.Boot && ptr.Equal(m.FirstNewLine, other.FirstNewLine) && slices.EqualFunc(m.Faults, other.Faults, same)
}

func (r Remembered) equal(other Remembered) bool {
	r.Until, other.Until = r.Until.UTC(), other.Until.UTC()
	return r == other
}

// Accept returns the memory once an operator has accepted the machine as it is.
func (m Memory) Accept() Memory {
	m.Faults = slices.DeleteFunc(slices.Clone(m.Faults), func(r Remembered) bool { return r.Code == NotResponding })
	for i := range m.Faults {
		m.Faults[i].Accepted, m.Faults[i].AwaitsReport = true, true
	}
	m.sawAcceptance = true
	return m
}

// Merge adds what a planner has observed to a stored memory.
func (m Memory) Merge(observed Memory) Memory {
	switch {
	case m.IsZero() || isAnotherBoot(m.Boot, observed.Boot):
		return observed
	case observed.IsZero():
		return m
	}
	m.Boot, m.FirstNewLine = cmp.Or(m.Boot, observed.Boot), cmp.Or(m.FirstNewLine, observed.FirstNewLine)
	m.Faults = slices.Clone(m.Faults)
	for _, seen := range observed.Faults {
		switch i, found := m.find(seen.Key); {
		case !found:
			m.Faults = slices.Insert(m.Faults, i, seen)
		case m.Faults[i].AwaitsReport && !observed.sawAcceptance:
		case m.Faults[i].AwaitsReport || !m.Faults[i].Accepted || !m.Faults[i].covers(seen):
			m.Faults[i] = seen
		}
	}
	return m
}

func isAnotherBoot(a, b string) bool { return a != "" && b != "" && a != b }

func (m Memory) find(key Key) (int, bool) {
	return slices.BinarySearchFunc(m.Faults, key, func(r Remembered, key Key) int { return r.Compare(key) })
}

// covers reports whether another occurrence of the fault is no later than this one. Sequence numbers start again after
// a reboot that was not noticed, so a lower one is a later occurrence too.
func (r Remembered) covers(other Remembered) bool {
	return r.Sequence == other.Sequence && !other.Until.After(r.Until)
}

// NextEnd returns when the first of the faults from counters ends, or the zero time.
func (m Memory) NextEnd() (end time.Time) {
	for _, r := range m.Faults {
		if !r.Until.IsZero() && (end.IsZero() || r.Until.Before(end)) {
			end = r.Until
		}
	}
	return end
}
