package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// Listing says which items EachItem reads, and how many of them it may have in memory.
type Listing struct {
	// LabelSelector is empty for every item.
	LabelSelector string
	PageSize      int64
	// PagesAhead is how many pages may wait to be visited, besides the one that is being fetched.
	PagesAhead int32
}

// EachItem visits a collection a page at a time, until visit returns an error.
func EachItem[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), listing Listing, visit func(Item) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = listing.PageSize, listing.PagesAhead
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: listing.LabelSelector}, func(item runtime.Object) error { return visit(item.(Item)) })
}
