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
	grantLife   = 5 * time.Minute
	refusalLife = 10 * time.Second
	maxAnswers  = 25_000 // More than the nodes of the largest fleet.
	maxInFlight = 16
	askTimeout  = 10 * time.Second
)

// answers shields the API server: it remembers what was said, merges equal questions, and asks few at a time.
type answers[T any] struct {
	known    *cache.LRUExpireCache
	asking   singleflight.Group
	inFlight *semaphore.Weighted
}

type answer[T any] struct {
	value T
	err   error
}

func newAnswers[T any]() *answers[T] {
	return &answers[T]{known: cache.NewLRUExpireCache(maxAnswers), inFlight: semaphore.NewWeighted(maxInFlight)}
}

// get returns the remembered answer, or else asks. Unavailable is no answer, and is not remembered.
func (a *answers[T]) get(ctx context.Context, key string, ask func(context.Context) (T, error)) (none T, err error) {
	if known, ok := a.lookUp(key); ok {
		return known.value, known.err
	}
	if err := a.inFlight.Acquire(ctx, 1); err != nil {
		return none, status.FromContextError(err).Err()
	}
	defer a.inFlight.Release(1)
	// DoChan asks on a goroutine of its own, so the stack of a stream that then idles for hours stays small.
	result := <-a.asking.DoChan(key, func() (any, error) {
		if known, ok := a.lookUp(key); ok {
			return known, nil
		}
		// Others may be waiting for this answer, so it outlives the call that asked first.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
		defer cancel()
		value, err := ask(ctx)
		given := answer[T]{value, err}
		if err == nil {
			a.known.Add(key, given, grantLife)
		} else if status.Code(err) != codes.Unavailable {
			a.known.Add(key, given, refusalLife)
		}
		return given, nil
	})
	given := result.Val.(answer[T])
	return given.value, given.err
}

func (a *answers[T]) lookUp(key string) (answer[T], bool) {
	value, _ := a.known.Get(key)
	known, ok := value.(answer[T])
	return known, ok
}
