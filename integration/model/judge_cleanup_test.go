package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// returnTime is how long the targets of an outage wait under Immediate.
const returnTime = 10 * time.Minute

func isMarked(o *object) bool {
	return o != nil && o.GetLabels()[ownership.StateLabel] == ownership.StateStale
}

func (r rule) recordOn(o *object) string { return o.GetAnnotations()[ownership.BindingPrefix+r.name] }

// recordHas reports whether the policy's record on a target has a string, such as the UID of a Node or a policy.
func (r rule) recordHas(o *object, value string) bool {
	return strings.Contains(r.recordOn(o), strconv.Quote(value))
}

// judgeRecord is guarantee 8.
func (w *world) judgeRecord(before, after *object) {
	w.logf("  target %s: %v", after.GetName(), after.GetAnnotations())
	policies := w.rules[v1alpha1.KindCleanupPolicy]
	for _, name := range []string{"x", "y"} {
		writer := rule{name: name}
		if writer.recordOn(before) == writer.recordOn(after) {
			continue
		}
		// A deleted policy's marks are cleared by whoever next leads, however much later.
		retires := writer.recordHas(before, "stale") && !writer.recordHas(after, "stale") &&
			!slices.ContainsFunc(policies.now(), func(r rule) bool { return writer.recordHas(before, r.uid) })
		if !retires && !slices.ContainsFunc(slices.Concat(policies.believable()...), func(r rule) bool { return r.name == name && r.enforces() }) {
			w.failf("guarantee 8: target %s was written with policy %s not in force", after.GetName(), name)
		}
	}
}

// judgeDeletion is guarantee 9, for a volume and for its claim alike.
func (w *world) judgeDeletion(q *request) {
	w.logf("  %s %s is deleted", q.resource, q.name)
	t, volume, pod := w.targets[q.name], w.objects[volumes][q.name], w.objects["pods"][q.name]
	only, policies := q.deleteOptions().Preconditions, w.rules[v1alpha1.KindCleanupPolicy].now()
	switch {
	case only == nil || only.UID == nil:
		w.failf("guarantee 9: the delete names no UID")
	case volume == nil || !t.sawNode || !slices.ContainsFunc(policies, func(r rule) bool { return r.enforces() && r.recordOn(volume) != "" }):
		w.failf("guarantee 9: target %s was never bound by a policy in force", q.name)
	case t.claimedLate:
		w.failf("guarantee 9: volume %s was claimed after its node went", q.name)
	case pod != nil && text(pod, "status", "phase") == "Running" && w.objects["nodes"][text(pod, "spec", "nodeName")] != nil:
		w.failf("guarantee 9: a pod on a live node uses volume %s", q.name)
	}
	for _, r := range policies {
		if volume != nil && r.recordOn(volume) != "" {
			if why := w.objection(r, volume); why != "" {
				w.failf("guarantee 9: %s has bound target %s, and %s", r.id(), q.name, why)
			}
		}
	}
}

// objection says why a policy that has bound a target does not allow its deletion now, if it does not.
func (w *world) objection(r rule, volume *object) string {
	t, wait := w.targets[volume.GetName()], r.gracePeriod()
	if r.mode == string(v1alpha1.CleanupImmediate) {
		wait = returnTime
	}
	switch {
	case r.expression == uncompilable || r.mode == string(v1alpha1.CleanupDisabled):
		return "is not working"
	case !w.isLost(r, volume) && (!r.dryRun || w.objects["nodes"][volume.GetName()] != nil && !t.replaced):
		return "its node is alive"
	case r.mode != string(v1alpha1.CleanupImmediate) && time.Since(t.leftAt) < wait:
		return "has not waited out its grace period"
	case time.Since(t.outageEnded) < wait:
		return "has not waited for the rest of an outage's nodes"
	case r.enforces() && w.isHeld(w.withoutReplacedIfEverOff(r), func(t *target) bool { return t.lastLeftAt.Before(w.horizon) && !t.used }):
		return "its maxMissingNodes is passed"
	default:
		return ""
	}
}

// withoutReplacedIfEverOff turns deleteIfReplaced off if any version of the policy had it off. That version bound targets to
// their new machines, which the records may not show yet, so those targets may not count as missing.
func (w *world) withoutReplacedIfEverOff(r rule) rule {
	hadItOff := func(version rule) bool { return version.uid == r.uid && !version.ifReplaced }
	r.ifReplaced = !slices.ContainsFunc(slices.Concat(w.rules[v1alpha1.KindCleanupPolicy].values...), hadItOff)
	return r
}

// judgePod lets a pod be reaped only when it has finished and its node is gone.
func (w *world) judgePod(pod *object) {
	w.logf("  pod %s is reaped", pod.GetName())
	if text(pod, "status", "phase") == "Running" || w.objects["nodes"][text(pod, "spec", "nodeName")] != nil {
		w.failf("guarantee 9: pod %s is running, or its node is alive", pod.GetName())
	}
	if !slices.ContainsFunc(w.rules[v1alpha1.KindCleanupPolicy].now(), rule.enforces) {
		w.failf("guarantee 8: pod %s was reaped with no policy in force", pod.GetName())
	}
}

// isLost reports whether a policy has bound a target to a machine that has left.
func (w *world) isLost(r rule, volume *object) bool {
	name := volume.GetName()
	return r.recordOn(volume) != "" && (w.objects["nodes"][name] == nil || r.ifReplaced && !r.recordHas(volume, w.nodes[name].machineID()))
}

// isHeld reports whether too many bound targets lack their nodes, among those that count.
func (w *world) isHeld(r rule, counts func(*target) bool) bool {
	missing := 0
	for name, volume := range w.objects[volumes] {
		if w.isLost(r, volume) && counts(w.targets[name]) {
			missing++
		}
	}
	return r.limit > 0 && missing > r.limit
}

// mayKeep reports whether a policy has any reason to go on keeping a lost target, once all the short waits are over.
func (w *world) mayKeep(r rule, volume *object) bool {
	if r.recordOn(volume) == "" {
		return false
	}
	recovering := r.mode == string(v1alpha1.CleanupImmediate) && r.recordHas(volume, "recovery") && !w.recovered
	return !r.enforces() || r.patient || recovering || !w.isLost(r, volume) || w.isHeld(r, func(*target) bool { return true })
}

// wrongTarget says which target is not yet as it should be.
func (w *world) wrongTarget() error {
	policies := w.rules[v1alpha1.KindCleanupPolicy].now()
	for _, r := range policies {
		for name, volume := range w.objects[volumes] {
			node, marked := w.objects["nodes"][name], r.recordHas(volume, r.uid)
			switch lost := w.isLost(r, volume); {
			case !r.enforces():
			case !lost && node != nil && (!r.recordHas(volume, string(node.GetUID())) || marked):
				return fmt.Errorf("%s has not bound target %s to its live node", r.id(), name)
			case lost && (!marked || !slices.ContainsFunc(policies, func(r rule) bool { return w.mayKeep(r, volume) })):
				return fmt.Errorf("target %s outlives its node under %s", name, r.id())
			}
		}
	}
	return nil
}

// awaitRecoveries waits out what is left of an outage, which under Immediate takes minutes.
func (w *world) awaitRecoveries() {
	wait := time.Duration(0)
	for _, r := range w.rules[v1alpha1.KindCleanupPolicy].now() {
		for _, volume := range w.objects[volumes] {
			if r.recordHas(volume, "recovery") && r.recordHas(volume, r.uid) {
				if wait = max(wait, grace); r.mode == string(v1alpha1.CleanupImmediate) {
					wait = returnTime
				}
			}
		}
	}
	w.sleep(wait)
	w.recovered = true
}
