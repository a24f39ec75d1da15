package rules

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/policy"
)

// Current reports whether the rules in force are those that a live listing shows, for each kind that can be listed.
func (w *Watcher) Current(ctx context.Context) bool {
	for kind := range kinds {
		live := map[string]edition{}
		_, err := mirror.Each(ctx, w.config.Client.Resource(kind.Resource()), func(raw runtime.Object) {
			meta := raw.(metav1.Object)
			live[meta.GetName()] = edition{meta.GetUID(), meta.GetGeneration()}
		})
		if !mirror.IsLasting(err) && (err != nil || !maps.Equal(live, w.editions(kind))) {
			return false
		}
	}
	return true
}

// edition identifies one spec of one rule.
type edition struct {
	uid        types.UID
	generation int64
}

func (w *Watcher) editions(kind policy.Kind) map[string]edition {
	w.mu.Lock()
	defer w.mu.Unlock()
	editions := map[string]edition{}
	for _, known := range w.objects {
		if known.kind == kind {
			editions[known.meta.Name] = edition{known.meta.UID, known.meta.Generation}
		}
	}
	return editions
}
