package node

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// Current reports whether the rules in force are those that a live listing shows, for each kind that can be listed.
func (w *RuleWatcher) Current(ctx context.Context) bool {
	for _, kind := range node.Kinds() {
		live := map[types.UID]int64{}
		_, err := cache.Each(ctx, w.env.Cluster.Resource(kind.Resource()), func(object runtime.Object) {
			meta := object.(metav1.Object)
			live[meta.GetUID()] = meta.GetGeneration()
		})
		if state := (cache.State{}).After(err); !state.Unavailable() && (err != nil || !maps.Equal(live, w.generations(kind))) {
			return false
		}
	}
	return true
}

// generations returns the generation of each rule of a kind, as the watch has shown it.
func (w *RuleWatcher) generations(kind v1alpha1.Kind) map[types.UID]int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	generations := map[types.UID]int64{}
	for _, saved := range w.saved {
		if saved.Rule.Kind == kind {
			generations[saved.Meta.UID] = saved.Meta.Generation
		}
	}
	for _, waiting := range w.postponed {
		if waiting.kind == kind {
			generations[waiting.object.GetUID()] = waiting.object.GetGeneration()
		}
	}
	return generations
}
