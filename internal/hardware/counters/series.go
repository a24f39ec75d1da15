package counters

import (
	"slices"
	"time"
)

// resolution is the share of a window within which rises are merged. A series keeps at most about twice as many.
const resolution = 32

// series is the history of one counter.
type series struct {
	readAt          time.Time // zero until the first reading
	value, previous uint64
	rises           []rise // oldest first
}

// rise is how much a counter grew between two readings.
type rise struct {
	from, to time.Time
	amount   uint64
}

// update takes a new value, and returns how much the counter has risen. The first value is only a starting point, and
// so is a lower one, since the counter has then wrapped or been cleared.
func (s *series) update(value uint64, zeroOnFailure bool, now time.Time) (amount uint64) {
	recovered := zeroOnFailure && s.value == 0 && value == s.previous
	if !s.readAt.IsZero() && value > s.value && !recovered {
		amount = value - s.value
	}
	s.readAt, s.previous, s.value = now, s.value, value
	return amount
}

// add records a rise, and returns the total within the window that ends with it.
func (s *series) add(latest rise, window time.Duration) (total float64) {
	if window == 0 {
		return float64(latest.amount)
	}
	start := latest.to.Add(-window)
	s.rises = slices.DeleteFunc(s.rises, func(r rise) bool { return !r.to.After(start) })
	if last := len(s.rises) - 1; last >= 0 && latest.to.Sub(s.rises[last].from) < window/resolution {
		s.rises[last].to = latest.to
		s.rises[last].amount += latest.amount
	} else {
		s.rises = append(s.rises, latest)
	}
	for _, r := range s.rises {
		share := 1.0
		if r.from.Before(start) {
			// When it happened between the two readings is not known, so it is spread evenly.
			share = float64(r.to.Sub(start)) / float64(r.to.Sub(r.from))
		}
		total += share * float64(r.amount)
	}
	return total
}
