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
}

// Remembered is a fault that outlasts the report that showed it. That is a Fatal one from the log, one from a counter,
// or one in the state of a device, which a new probe cannot see while the device sleeps.
type Remembered struct {
	Key

	Severity Severity `json:"severity"`
	Message  string   `json:"message,omitempty"`
	// Sequence and Until tell one occurrence of the fault from the next. A counter's fault also ends at Until.
	Sequence uint64    `json:"line,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Width and SpeedGTs are what a narrow or a slow link runs at, if the link is the device's own.
	Width    int32   `json:"width,omitempty"`
	SpeedGTs float64 `json:"gts,omitempty"`
	// Accepted is set if an operator has accepted this occurrence. A fault that repeats is not stored each time, so the
	// acceptance also covers any occurrence from before AcceptedAt.
	Accepted   bool      `json:"accepted,omitempty"`
	AcceptedAt time.Time `json:"acceptedAt,omitzero"`

	// occurred is when this occurrence was, if a report has said so. It is not stored.
	occurred time.Time
}

const (
	// MaxRemembered limits the faults in a Memory. Past it, the least severe are forgotten.
	MaxRemembered = 64
	// maxUntilLag is how far the stored end of a fault may fall behind, so that a rising counter causes few writes.
	maxUntilLag = 10 * time.Minute
)

// isState reports whether a fault is in the state of a device, and not something that happened to it.
func (k Key) isState() bool {
	return k.Code == NotResponding || k.Code == PcieLinkNarrow || k.Code == PcieLinkSlow
}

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
	return r.Key == other.Key && r.Severity == other.Severity && r.Message == other.Message && r.Sequence == other.Sequence &&
		r.Width == other.Width && r.SpeedGTs == other.SpeedGTs && r.Until.Equal(other.Until) && r.Accepted == other.Accepted && r.AcceptedAt.Equal(other.AcceptedAt)
}

// Accept returns the memory once an operator has accepted the machine as it was at some time, which may be zero.
func (m Memory) Accept(at time.Time) Memory {
	m.Faults = slices.DeleteFunc(slices.Clone(m.Faults), Remembered.isState)
	for i := range m.Faults {
		m.Faults[i].Accepted, m.Faults[i].AcceptedAt = true, at
	}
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
		m.put(seen)
	}
	return m
}

func isAnotherBoot(a, b string) bool { return a != "" && b != "" && a != b }

func (m Memory) find(key Key) (int, bool) {
	return slices.BinarySearchFunc(m.Faults, key, func(r Remembered, key Key) int { return r.Compare(key) })
}

// put adds the latest occurrence of a fault. It counts as accepted if an earlier acceptance covers it.
func (m *Memory) put(next Remembered) {
	i, found := m.find(next.Key)
	if !found {
		m.Faults = slices.Insert(m.Faults, i, next)
		return
	}
	earlier := m.Faults[i]
	if !next.Accepted && earlier.acceptanceCovers(next) {
		next.Accepted, next.AcceptedAt = true, earlier.AcceptedAt
	}
	// A restarted probe may start from another line, which is not worth a write.
	if next.Accepted == earlier.Accepted && !next.isState() {
		next.Message = earlier.Message
	}
	m.Faults[i] = next
}

func (r Remembered) acceptanceCovers(next Remembered) bool {
	same := r.Sequence == next.Sequence && !next.Until.After(r.Until)
	return r.Accepted && (same || !next.occurred.IsZero() && !next.occurred.After(r.AcceptedAt))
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
