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
	allowedTTL = 5 * time.Minute
	// reviewedOnceTTL replaces allowedTTL where one review is enough. It is the life of the chart's tokens.
	reviewedOnceTTL  = time.Hour
	deniedTTL        = 10 * time.Second
	maxCachedReviews = 50_000 // Each node of the largest fleet has up to two tokens within reviewedOnceTTL.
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
	made  time.Time
}

func newReviewCache[T any]() *reviewCache[T] {
	return &reviewCache[T]{known: cache.NewLRUExpireCache(maxCachedReviews), inFlight: semaphore.NewWeighted(maxInFlight)}
}

// get returns the cached result for a key if it is younger than maxAge, or calls review. An Unavailable error says
// nothing about the caller, and is not cached.
func (a *reviewCache[T]) get(ctx context.Context, key string, maxAge time.Duration, review func(context.Context) (T, error)) (none T, err error) {
	if known, ok := a.lookUp(key, maxAge); ok {
		return known.value, known.err
	}
	if err := a.inFlight.Acquire(ctx, 1); err != nil {
		return none, status.FromContextError(err).Err()
	}
	defer a.inFlight.Release(1)
	// DoChan makes the request on a goroutine of its own. That keeps the caller's stack small, which matters for a
	// stream that then idles for hours.
	result := <-a.calls.DoChan(key, func() (any, error) {
		if known, ok := a.lookUp(key, maxAge); ok {
			return known, nil
		}
		// Other callers may be waiting for this result, so the request is not cancelled with the first caller's
		// context.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		value, err := review(ctx)
		given := reviewResult[T]{value, err, time.Now()}
		if err == nil {
			a.known.Add(key, given, reviewedOnceTTL)
		} else if status.Code(err) != codes.Unavailable {
			a.known.Add(key, given, deniedTTL)
		}
		return given, nil
	})
	given := result.Val.(reviewResult[T])
	return given.value, given.err
}

func (a *reviewCache[T]) lookUp(key string, maxAge time.Duration) (reviewResult[T], bool) {
	value, _ := a.known.Get(key)
	known, ok := value.(reviewResult[T])
	return known, ok && time.Since(known.made) < maxAge
}
