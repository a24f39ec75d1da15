package kernellog

import "time"

const (
	// quietPeriod is how long the faults must stay the same before an ordinary change is reported.
	quietPeriod = 200 * time.Millisecond
	// maxDelay is how long a storm of lines can hold a change back.
	maxDelay = 10 * time.Second
	// fatalSpacing is the least time between two reports of new Fatal faults. The first never waits, and the GPUs that
	// fail together with it share the second.
	fatalSpacing = 25 * time.Millisecond
)

// schedule decides when changes are reported.
type schedule struct {
	pending change
	// first and last are when the changes that have not been reported began and ended.
	first, last     time.Time
	lastFatalReport time.Time
}

func (s *schedule) note(c change, now time.Time) {
	if c == unchanged {
		return
	}
	// The fault may have been accepted, and then its return is as urgent as a new one. The rest of a storm can wait.
	if c == repeatedFatal && now.Sub(s.last) >= quietPeriod {
		c = newFatal
	}
	if s.pending == unchanged {
		s.first = now
	}
	s.pending, s.last = max(s.pending, c), now
}

// wait returns how long it is until a report is due, and false if there is nothing to report.
func (s *schedule) wait(now time.Time) (time.Duration, bool) {
	if s.pending == newFatal {
		return s.lastFatalReport.Add(fatalSpacing).Sub(now), true
	}
	return min(s.last.Add(quietPeriod).Sub(now), s.first.Add(maxDelay).Sub(now)), s.pending != unchanged
}

func (s *schedule) reported(now time.Time) {
	if s.pending == newFatal {
		s.lastFatalReport = now
	}
	s.pending = unchanged
}
