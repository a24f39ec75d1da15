package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/services/policy"
)

// target is what the oracle knows of the ConfigMap that is pinned to the node of the same name.
type target struct {
	// leftAt is when its node went. A return that the planners may have missed does not reset it.
	leftAt, lastLeftAt time.Time
	// sawNode is set once a planner could have seen it together with its Node.
	sawNode bool
}

func (w *world) pin(name string) {
	w.delete("configmaps", name)
	w.put("configmaps", newObject(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": %q}}`, name)))
	w.targets[name].sawNode = w.objects["nodes"][name] != nil || !w.targets[name].lastLeftAt.Before(w.horizon)
}

func (w *world) join(n *node) {
	w.register(n)
	w.targets[n.name].sawNode = true
}

func (w *world) leave(n *node) {
	live, t := w.objects["nodes"][n.name], w.targets[n.name]
	if live == nil {
		return
	}
	if t.leftAt.IsZero() || stateOf(live).created.Before(w.horizon) && !isMarked(w.objects["configmaps"][n.name]) {
		t.leftAt = time.Now()
	}
	t.lastLeftAt = time.Now()
	w.delete("nodes", n.name)
}

func isMarked(o *object) bool {
	return o != nil && o.GetLabels()[policy.StateLabel] == policy.StateStale
}

func isBound(o *object) bool { return o != nil && len(o.GetAnnotations()) > 0 }

// names reports whether a target's binding has the UID of a Node or a policy.
func names(o *object, uid string) bool {
	return strings.Contains(o.GetAnnotations()[policy.BindingPrefix+"x"], strconv.Quote(uid))
}

// judgeTarget is guarantees 8 and 9.
func (w *world) judgeTarget(q *request, before, after *object) {
	policies := w.rules[policy.KindCleanupPolicy]
	if after != nil {
		w.logf("  target %s: %v", q.name, after.GetAnnotations())
		// A deleted policy's marks are cleared by whoever next leads, however much later.
		retires := isMarked(before) && !isMarked(after) && !slices.ContainsFunc(policies.now(), func(r rule) bool { return names(before, r.uid) })
		if !retires && !slices.ContainsFunc(slices.Concat(policies.values[policies.oldest:]...), rule.enforces) {
			w.failf("guarantee 8: target %s was written with no policy in force", q.name)
		}
		return
	}
	w.logf("  target %s is deleted", q.name)
	t, only := w.targets[q.name], decode[metav1.DeleteOptions](q.body).Preconditions
	switch {
	case only == nil || only.UID == nil:
		w.failf("guarantee 9: the delete names no UID")
	case w.objects["nodes"][q.name] != nil:
		w.failf("guarantee 9: node %s is alive", q.name)
	case !t.sawNode || !isBound(w.objects["configmaps"][q.name]):
		w.failf("guarantee 9: target %s was never bound", q.name)
	case !slices.ContainsFunc(policies.now(), func(r rule) bool { return r.enforces() && t.isDue(r) }):
		w.failf("guarantee 9: no policy in force has waited out its grace period")
	case w.isHeld(policies.now()[0], func(t *target) bool { return t.lastLeftAt.Before(w.horizon) }):
		w.failf("maxMissingNodes was passed")
	}
}

func (t *target) isDue(r rule) bool {
	return r.mode == string(policy.CleanupImmediate) || time.Since(t.leftAt) >= grace
}

// isHeld reports whether too many bound targets lack their nodes, among those that count.
func (w *world) isHeld(r rule, counts func(*target) bool) bool {
	missing := 0
	for name, o := range w.objects["configmaps"] {
		if isBound(o) && w.objects["nodes"][name] == nil && counts(w.targets[name]) {
			missing++
		}
	}
	return r.limit > 0 && missing > r.limit
}

// wrongTarget says which target is not yet as it should be.
func (w *world) wrongTarget() error {
	for _, r := range w.rules[policy.KindCleanupPolicy].now() {
		for name, o := range w.objects["configmaps"] {
			node := w.objects["nodes"][name]
			switch alive := node != nil; {
			case !r.enforces():
			case alive && (!names(o, string(node.GetUID())) || isMarked(o)):
				return fmt.Errorf("target %s is not bound to its live node", name)
			case !alive && isBound(o) && (!isMarked(o) || !w.isHeld(r, func(*target) bool { return true })):
				return fmt.Errorf("target %s outlives its node", name)
			}
		}
	}
	return nil
}
