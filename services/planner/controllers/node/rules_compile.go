package node

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

// A watch compiles this many bytes of dry runs itself, and as many again each second. It leaves the rest to
// compilePostponed, so that they hold up neither a starting planner nor an edit to a rule that enforces.
const dryRunBytes = 8 << 10

// policy is one version of a rule's object.
type policy struct {
	kind   v1alpha1.Kind
	object *unstructured.Unstructured
	// seen is when the watch first showed the object. It is zero if that was in the first listing.
	seen time.Time
}

// postpones reports whether a new spec is to be compiled later. One that stops a rule from enforcing never is. The
// earlier version may be nil. The caller holds the lock.
func (w *RuleWatcher) postpones(id string, object *unstructured.Unstructured, earlier *savedRule) bool {
	dryRun, _, _ := unstructured.NestedBool(object.Object, "spec", "dryRun")
	if !dryRun || earlier != nil && (!earlier.Rule.DryRun || earlier.Meta.UID != object.GetUID()) {
		return false
	}
	spec, _ := json.Marshal(object.Object["spec"]) // It was decoded from JSON, so it encodes.
	return w.postponed[id] != nil || !w.dryRunLimiter.AllowN(time.Now(), len(spec))
}

func (w *RuleWatcher) compilePostponed(ctx context.Context) {
	for ctx.Err() == nil {
		id, begun := w.nextPostponed()
		if begun == nil {
			select {
			case <-w.compile:
			case <-ctx.Done():
			}
			continue
		}
		rule := node.Compile(begun.kind, begun.object, w.allowed)
		w.mu.Lock()
		if latest := w.postponed[id]; latest != nil && latest.object.GetUID() == begun.object.GetUID() && latest.object.GetGeneration() == begun.object.GetGeneration() {
			w.store(id, latest, rule)
		}
		w.mu.Unlock()
	}
}

func (w *RuleWatcher) nextPostponed() (string, *policy) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, next := range w.postponed {
		return id, next
	}
	return "", nil
}
