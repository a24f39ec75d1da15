package trust

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	allowedTTL       = 5 * time.Minute
	deniedTTL        = 10 * time.Second
	maxCachedReviews = 25_000 // More than the nodes of the largest fleet.
	maxInFlight      = 16
	reviewTimeout    = 10 * time.Second
)

// reviewCache limits the load that reviews put on the API server. It caches their results, merges identical requests,
// and runs only a few at a time.
type reviewCache[T any] struct {
	known    *cache.LRUExpireCache
	calls    singleflight.Group
	inFlight *semaphore.Weighted
}

type reviewResult[T any] struct {
	value T
	err   error
}

func newReviewCache[T any]() *reviewCache[T] {
	return &reviewCache[T]{known: cache.NewLRUExpireCache(maxCachedReviews), inFlight: semaphore.NewWeighted(maxInFlight)}
}

// get returns the cached result for a key, or calls review. An Unavailable error says nothing about the caller, and is
// not cached.
func (a *reviewCache[T]) get(ctx context.Context, key string, review func(context.Context) (T, error)) (none T, err error) {
	if known, ok := a.lookUp(key); ok {
		return known.value, known.err
	}
	if err := a.inFlight.Acquire(ctx, 1); err != nil {
		return none, status.FromContextError(err).Err()
	}
	defer a.inFlight.Release(1)
	// DoChan makes the request on a goroutine of its own. That keeps the caller's stack small, which matters for a
	// stream that then idles for hours.
	result := <-a.calls.DoChan(key, func() (any, error) {
		if known, ok := a.lookUp(key); ok {
			return known, nil
		}
		// Other callers may be waiting for this result, so the request is not cancelled with the first caller's
		// context.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		value, err := review(ctx)
		given := reviewResult[T]{value, err}
		if err == nil {
			a.known.Add(key, given, allowedTTL)
		} else if status.Code(err) != codes.Unavailable {
			a.known.Add(key, given, deniedTTL)
		}
		return given, nil
	})
	given := result.Val.(reviewResult[T])
	return given.value, given.err
}

func (a *reviewCache[T]) lookUp(key string) (reviewResult[T], bool) {
	value, _ := a.known.Get(key)
	known, ok := value.(reviewResult[T])
	return known, ok
}
