package simulate

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

const relistPause = time.Second

// nodeWatcher follows the names of a cluster's Nodes. Unlike an informer, it stores nothing else of them.
type nodeWatcher struct {
	client          metadata.ResourceInterface
	names           sets.Set[string]
	resourceVersion string
}

func newNodeWatcher(client metadata.Interface) *nodeWatcher {
	return &nodeWatcher{client: client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"})}
}

func (w *nodeWatcher) list(ctx context.Context) error {
	// Version 0 is served from the API server's cache; the watch brings it up to date.
	list, err := w.client.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	w.names, w.resourceVersion = sets.New[string](), list.ResourceVersion
	for i := range list.Items {
		w.names.Insert(list.Items[i].Name)
	}
	return nil
}

// follow calls join for each listed node, and then join and leave as nodes come and go, until ctx ends.
func (w *nodeWatcher) follow(ctx context.Context, join func(string) error, leave func(string)) error {
	var before sets.Set[string]
	for {
		for name := range before.Difference(w.names) {
			leave(name)
		}
		for _, name := range sets.List(w.names.Difference(before)) {
			if err := join(name); err != nil {
				return err
			}
		}
		if err := w.watch(ctx, join, leave); err != nil {
			return err
		}
		before = w.names
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(relistPause):
		}
		if err := w.list(ctx); err != nil {
			slog.Warn("cannot follow nodes; will try again", "error", err)
		}
	}
}

// watch calls join and leave until the watch ends. It returns nil if the watch has expired, and the Nodes must be listed
// again.
func (w *nodeWatcher) watch(ctx context.Context, join func(string) error, leave func(string)) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, w.resourceVersion, &cache.ListWatch{WatchFuncWithContext: w.client.Watch})
	if err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		node, ok := event.Object.(*metav1.PartialObjectMetadata)
		switch {
		case !ok:
			return nil
		case event.Type == watch.Added:
			w.names.Insert(node.Name)
			if err := join(node.Name); err != nil {
				return err
			}
		case event.Type == watch.Deleted:
			w.names.Delete(node.Name)
			leave(node.Name)
		}
	}
	return nil
}
