package eni

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// batchSize is half the number of filter values that EC2 takes in a request.
	batchSize = 100
	// batchWindow is how long a batch waits for more keys, and batchSpacing is the least time between two batches. EC2
	// allows an account 20 describes of a kind each second, so a busy process uses a quarter of them.
	batchWindow  = 10 * time.Millisecond
	batchSpacing = 200 * time.Millisecond
)

// batcher answers concurrent lookups with one describe. A lookup joins only a batch that has not been sent, so its
// answer is never older than the lookup.
type batcher[V any] struct {
	size  int
	fetch func(ctx context.Context, keys []string) (map[string]V, error)

	mu     sync.Mutex
	unsent []*batch[V]
	next   time.Time
}

type batch[V any] struct {
	keys    []string
	waiting int
	cancel  context.CancelFunc

	done   chan struct{}
	values map[string]V
	err    error
}

// get returns the zero value for a key that EC2 does not list. Callers share the value and must not change it.
func (b *batcher[V]) get(ctx context.Context, key string) (value V, err error) {
	joined := b.join(ctx, key)
	defer b.leave(joined)
	select {
	case <-joined.done:
		return joined.values[key], joined.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (b *batcher[V]) join(ctx context.Context, key string) *batch[V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, open := range b.unsent {
		if len(open.keys) < b.size && !slices.Contains(open.keys, key) {
			open.keys = append(open.keys, key)
		}
		if slices.Contains(open.keys, key) {
			open.waiting++
			return open
		}
	}
	// The batch must outlive a first caller that gives up. It keeps that caller's deadline, though, so that a throttled
	// describe is reported as throttled and not as unanswered.
	deadline := time.Now().Add(max(timeLeft(ctx)+reserve, minBatchTime))
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	opened := &batch[V]{keys: []string{key}, waiting: 1, cancel: cancel, done: make(chan struct{})}
	b.unsent = append(b.unsent, opened)
	delay := max(time.Until(b.next), batchWindow)
	// Under a flood the spacing gives way, so that a batch is left half its time. The pacer still applies.
	b.next = time.Now().Add(min(delay, minBatchTime/2) + batchSpacing)
	go b.send(ctx, opened, delay)
	return opened
}

// minBatchTime keeps a caller that is nearly out of time from failing the others in its batch.
const minBatchTime = 5 * time.Second

func (b *batcher[V]) send(ctx context.Context, sent *batch[V], delay time.Duration) {
	defer close(sent.done)
	sleep(ctx, delay)
	b.mu.Lock()
	b.remove(sent)
	b.mu.Unlock()
	if sent.err = ctx.Err(); sent.err == nil {
		sent.values, sent.err = b.fetch(ctx, sent.keys)
	}
}

// leave ends a batch that nobody waits for any more.
func (b *batcher[V]) leave(joined *batch[V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if joined.waiting--; joined.waiting == 0 {
		b.remove(joined)
		joined.cancel()
	}
}

func (b *batcher[V]) remove(closed *batch[V]) {
	b.unsent = slices.DeleteFunc(b.unsent, func(open *batch[V]) bool { return open == closed })
}
