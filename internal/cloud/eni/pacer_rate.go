package eni

import "time"

// Rates are in calls a second.
const (
	firstRate = 20.0
	minRate   = 1.0
	maxRate   = 1000.0
	// share is the part of the measured limit at which calls resume. The rest refills the account's bucket.
	share = 0.85
	// A pause after a throttled call leaves the empty bucket to the account's other users, the VPC CNI above all. It is
	// long enough for pauseCalls, and at most maxPause.
	pauseCalls = 5
	maxPause   = time.Second
)

// accepted notes a call that EC2 did not throttle, and raises the rate if others are waiting. Until the limit has been
// met the rate doubles in less than a second. After that it grows by a hundredth each second, and faster the longer
// all goes well, so that the bucket is empty only for a moment about twice a minute.
func (p *pacer) accepted() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passed++
	if p.waiting == 0 {
		return
	}
	growth := 1.0
	if !p.throttledAt.IsZero() {
		growth = min(0.01+time.Since(p.throttledAt).Seconds()/1000, 1)
	}
	p.rate = min(p.rate+growth, maxRate)
}

// throttled notes that EC2 throttled a call.
func (p *pacer) throttled(sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !sent.After(p.throttledAt) {
		return // The rate has already been cut since that call was sent.
	}
	limit := p.rate / 2
	if !p.throttledAt.IsZero() {
		// The bucket was empty then and is empty now, so what passed in between is what it was refilled with. Over a
		// longer time that is too low an estimate, since the bucket may have overflowed.
		elapsed, lowest := time.Since(p.throttledAt), p.rate/2
		if elapsed < 4*maxPause {
			lowest = 0
		}
		limit = min(max(float64(p.passed)/elapsed.Seconds(), lowest), p.rate)
	}
	p.rate = max(share*limit, minRate)
	// The first pause is the longest, since the rate is still a guess and the next estimate rests on it.
	pause := maxPause
	if !p.throttledAt.IsZero() {
		pause = min(pauseCalls*p.interval(), maxPause)
	}
	p.passed, p.throttledAt, p.next = 0, time.Now(), time.Now().Add(jitter(pause))
}
