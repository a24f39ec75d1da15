package cache

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// pageSize bounds how many unpruned objects are in memory at once, which is two pages of them.
const pageSize = 250

// Lister lists one kind of object. L is its list type.
type Lister[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
}

// Each lists a collection a page at a time, calls visit for every object, and returns the listing's resourceVersion.
// The read is consistent, so it shows every write that came before it.
func Each[L runtime.Object](ctx context.Context, collection Lister[L], visit func(runtime.Object)) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for next := fetch(ctx, collection, ""); ; {
		page, err := next()
		if err != nil {
			return "", err
		}
		listing, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		// The API server works on the next page while this one is visited.
		if listing.GetContinue() != "" {
			next = fetch(ctx, collection, listing.GetContinue())
		}
		if err := meta.EachListItem(page, func(object runtime.Object) error { visit(object); return nil }); err != nil {
			return "", err
		}
		if listing.GetContinue() == "" {
			return listing.GetResourceVersion(), nil
		}
	}
}

// fetch starts to read a page, and returns a function that waits for it.
func fetch[L runtime.Object](ctx context.Context, collection Lister[L], token string) func() (L, error) {
	var (
		page L
		err  error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		page, err = collection.List(ctx, metav1.ListOptions{Limit: pageSize, Continue: token})
	}()
	return func() (L, error) { <-done; return page, err }
}

// InPagesOf makes a collection's pages smaller, for objects that can be very large.
func InPagesOf[L runtime.Object](collection Collection[L], size int64) Collection[L] {
	return smallPages[L]{collection, size}
}

type smallPages[L runtime.Object] struct {
	Collection[L]

	size int64
}

func (s smallPages[L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	options.Limit = s.size
	return s.Collection.List(ctx, options)
}

// Named narrows a collection to the objects with one name. It uses a field selector, so it needs only the rights to
// list and watch.
func Named[L runtime.Object](collection Collection[L], name string) Collection[L] {
	return named[L]{collection, name}
}

type named[L runtime.Object] struct {
	all  Collection[L]
	name string
}

func (n named[L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	return n.all.List(ctx, n.narrow(options))
}

func (n named[L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return n.all.Watch(ctx, n.narrow(options))
}

func (n named[L]) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, n.name).String()
	return options
}
