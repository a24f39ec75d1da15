package eni

import (
	"context"
	"sync"
	"time"
)

const (
	// forgetAfter is the idle time after which a learned rate is out of date.
	forgetAfter = time.Minute
	// maxRetryAfter bounds the advice given to a caller that was turned away.
	maxRetryAfter = time.Minute
)

// pacer spaces the calls of one action. An account's limit cannot be read, can be raised, and is shared with other
// programs, so the pacer learns it: the rate grows while callers are waiting, and falls when EC2 throttles one.
type pacer struct {
	// head is held by the first caller in line. The others wait for it in order of arrival.
	head chan struct{}

	mu          sync.Mutex
	rate        float64
	waiting     int
	next        time.Time // when the next call may be sent
	throttledAt time.Time // zero until the limit has been met
	passed      int       // the calls accepted since then
	lastRetry   time.Time // the latest time at which a caller was told to return
}

func newPacer() *pacer { return &pacer{head: make(chan struct{}, 1), rate: firstRate} }

// wait reports whether the caller may send. It says no at once if the line is longer than its patience.
func (p *pacer) wait(ctx context.Context, patience time.Duration) bool {
	p.mu.Lock()
	if time.Since(p.next) > forgetAfter {
		p.rate, p.throttledAt = firstRate, time.Time{}
	}
	if !p.throttledAt.IsZero() && p.delay() > patience {
		p.mu.Unlock()
		return false
	}
	p.waiting++
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting--
	}()

	select {
	case p.head <- struct{}{}:
		defer func() { <-p.head }()
	case <-time.After(max(patience, time.Millisecond)):
		return false
	case <-ctx.Done():
		return false
	}
	// A throttled call may put off the next one while its caller sleeps.
	for {
		p.mu.Lock()
		remaining := time.Until(p.next)
		if remaining <= 0 {
			p.next = time.Now().Add(p.interval())
			p.mu.Unlock()
			return true
		}
		p.mu.Unlock()
		if !sleep(ctx, remaining) {
			return false
		}
	}
}

func (p *pacer) interval() time.Duration { return time.Duration(float64(time.Second) / p.rate) }

// delay is how long a caller that joined the line now would wait.
func (p *pacer) delay() time.Duration {
	return max(time.Until(p.next), 0) + time.Duration(p.waiting)*p.interval()
}

// retryAfter says when a caller that was turned away should return. Each is given a later time than the one before, so
// that they do not return together. They are spaced more closely than the rate allows, so that the line never empties.
func (p *pacer) retryAfter() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	after := min(max(time.Until(p.lastRetry)+p.interval()/4, time.Second), maxRetryAfter)
	p.lastRetry = time.Now().Add(after)
	return jitter(after)
}
