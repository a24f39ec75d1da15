// Package mirror keeps the planner's view of one kind of object current. It
// prunes each object as it arrives and holds no copy of its own.
package mirror

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Collection is a client for one kind of object, typed or dynamic. L is its list type.
type Collection[L runtime.Object] interface {
	Lister[L]
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Handler is told of every change, from one goroutine at a time.
// A key is "name" or "namespace/name".
type Handler[T any] struct {
	// Prune reduces an object to what is needed of it. It may run concurrently with the others.
	Prune func(runtime.Object) T
	// Set gives a new or changed object. Its UID may differ from the last under that key, with no Delete between.
	Set    func(key string, object T)
	Delete func(key string)
	// Synced gets nil after each whole listing, and the error of each one that fails.
	Synced func(error)
}

// IsLasting tells a missing CRD or right, which is worth reporting, from an outage, which changes nothing.
func IsLasting(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

// Run mirrors a collection until ctx ends. It keeps trying, every few seconds,
// while the collection cannot be listed, as when its CRD is not installed.
func Run[L runtime.Object, T any](ctx context.Context, collection Collection[L], handler Handler[T]) {
	store := &store[T]{Handler: handler}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listPruned(ctx, collection, store.wrap)
		},
		WatchFuncWithContext: collection.Watch,
	}
	backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 5, Cap: 3 * time.Second}
	reflector := cache.NewReflectorWithOptions(paged{source}, nil, store, cache.ReflectorOptions{Backoff: new(backoff)})
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
			handler.Synced(err)
		}
		return false, nil
	})
}

// paged keeps the reflector from asking for a streamed listing. The API server answers the
// first watch on a kind with a 429, which would hold every start up for a second.
type paged struct{ *cache.ListWatch }

func (paged) IsWatchListSemanticsUnSupported() bool { return true }

// listPruned does its own paging, because the reflector would hold every page unpruned until the last.
func listPruned[L runtime.Object](ctx context.Context, collection Collection[L], wrap func(runtime.Object) runtime.Object) (runtime.Object, error) {
	var list internalversion.List
	var err error
	list.ResourceVersion, err = Each(ctx, collection, func(object runtime.Object) { list.Items = append(list.Items, wrap(object)) })
	return &list, err
}
