// Package cache lists and watches Kubernetes objects for the planner's controllers. Unlike an informer, it keeps no
// copy of the objects. It prunes each one to the fields that its handler needs, and the handler stores what it wants.
package cache

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// Collection is a client for one kind of object, typed or dynamic. L is its list type.
type Collection[L runtime.Object] interface {
	Lister[L]
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Handler receives every change to a collection, from one goroutine at a time. A key is "name" or "namespace/name".
type Handler[T any] struct {
	// Prune reduces an object to the fields that the handler needs. It may run concurrently with the other functions.
	Prune func(runtime.Object) T
	// Set is called for a new or changed object. If the object was deleted and created again, its UID may change with
	// no call to Delete in between.
	Set func(key string, object T)
	// Delete is called only for a key that has been Set.
	Delete func(key string)
	// Listed is called after each attempt to list the collection, with the state that it left. It may be nil.
	Listed func(State)
	// MustWatch makes the collection Forbidden if the planner may list it but not watch it.
	// Otherwise such a collection is listed again every few seconds, which suits only a small one.
	MustWatch bool
}

// Watch follows a collection until ctx ends. While the collection cannot be read, it tries again every few seconds.
func Watch[L runtime.Object, T any](ctx context.Context, collection Collection[L], handler Handler[T]) {
	store := &store[T]{Handler: handler}
	watchRefused := false
	source := &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			if handler.MustWatch && !store.state.Current() {
				if err := tryWatch(ctx, collection); err != nil {
					return nil, err
				}
			}
			return listPruned(ctx, collection, store.wrap)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			stream, err := collection.Watch(ctx, options)
			watchRefused = apierrors.IsForbidden(err)
			return stream, err
		},
	}
	backoff := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 5, Cap: 3 * time.Second}
	reflector := toolscache.NewReflectorWithOptions(paged{source}, nil, store, toolscache.ReflectorOptions{Backoff: new(backoff)})
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		watchRefused = false
		err := reflector.ListAndWatchWithContext(ctx)
		if err != nil && ctx.Err() == nil && (!watchRefused || handler.MustWatch) {
			store.report(err)
		}
		return false, nil
	})
}

// tryWatch checks that the planner may watch a collection, before it is listed. Without this check, a collection that
// may be listed but not watched would flap between Synced and Forbidden.
func tryWatch[L runtime.Object](ctx context.Context, collection Collection[L]) error {
	// At any version but "0", the API server may wait seconds for its cache to catch up.
	stream, err := Named(collection, "nodemuster").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err == nil {
		stream.Stop()
	}
	return err
}

// paged stops the reflector from using a streaming list. The API server answers the first watch on a kind with a 429,
// which would delay every start by a second.
type paged struct{ *toolscache.ListWatch }

func (paged) IsWatchListSemanticsUnSupported() bool { return true }

// listPruned does its own paging, because the reflector would hold every page unpruned until the last.
func listPruned[L runtime.Object](ctx context.Context, collection Collection[L], wrap func(runtime.Object) runtime.Object) (runtime.Object, error) {
	var list internalversion.List
	var err error
	list.ResourceVersion, err = Each(ctx, collection, func(object runtime.Object) { list.Items = append(list.Items, wrap(object)) })
	return &list, err
}
