package cleanup

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// report has nothing to say while the caches fill, so that a restart writes no status.
func (c *Controller) report(name string) (report reconcile.StatusReport[v1alpha1.CleanupPolicyStatus], ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.trackers[name]
	if t == nil {
		return report, false
	}
	ready, ok := t.ready()
	if !ok {
		return report, false
	}
	var wanted v1alpha1.CleanupPolicyStatus
	if t.policy != nil {
		wanted.Mode = t.policy.Mode
	}
	if t.targetsState.Current() {
		wanted.Targets, wanted.Failures, wanted.Hold = t.counts(), t.listFailures(), t.hold()
		wanted.Deletions, wanted.NextDeadline = t.listDeletions()
	}
	wanted.Status = reconcile.NextStatus(t.source.Status.Status, t.source.Generation, ready, t.degraded(ready, wanted))
	return reconcile.StatusReport[v1alpha1.CleanupPolicyStatus]{Policy: reconcile.PolicyRef(v1alpha1.KindCleanupPolicy, t.source), Live: t.source.Status, Wanted: wanted}, true
}

func (t *tracker) counts() v1alpha1.TargetCounts {
	count := func(state cleanup.State) int32 { return int32(t.totals.Targets[state]) } //nolint:gosec // No cluster holds that many.
	counts := v1alpha1.TargetCounts{
		Bound: count(cleanup.Bound), Unbound: count(cleanup.Unbound), Stale: count(cleanup.Stale), Blocked: count(cleanup.Blocked), Failed: count(cleanup.Failed),
	}
	if t.policy != nil && t.policy.Holds(&t.totals) {
		counts.Held = counts.Stale
	}
	for e := range t.attention {
		counts.Blocked += int32(len(t.blockedPods(e, t.pods.podIndex))) //nolint:gosec // No cluster holds that many.
	}
	return counts
}

func (t *tracker) hold() *v1alpha1.Hold {
	if !t.policy.Holds(&t.totals) {
		return nil
	}
	var lastLoss time.Time
	for e := range t.attention {
		if lostAt := t.policy.LostAt(e.target, e.decision); lostAt.After(lastLoss) {
			lastLoss = lostAt
		}
	}
	return t.policy.Hold(&t.totals, lastLoss)
}

func (t *tracker) listDeletions() (listed []v1alpha1.Deletion, next *metav1.Time) {
	var first []deletion
	now := time.Now()
	for e := range t.attention {
		for _, d := range t.deletions(e, t.pods.podIndex, t.otherSets, now) {
			first = reconcile.InsertBounded(first, d, v1alpha1.MaxDeletions, compareDeletions)
			if at := wholeSecond(d.at); at != nil && (next == nil || at.Before(next)) {
				next = at
			}
		}
	}
	for _, d := range first {
		listed = append(listed, v1alpha1.Deletion{Object: describe(t.refToDelete(d)), Node: d.decision.Node(), At: wholeSecond(d.at), Held: d.held})
	}
	return listed, next
}

func compareDeletions(a, b deletion) int {
	if a.pod != nil && b.pod != nil {
		return cmp.Or(comparePods(a.pod, b.pod), compareEntries(a.entry, b.entry))
	}
	return cmp.Or(a.at.Truncate(time.Second).Compare(b.at.Truncate(time.Second)), compareEntries(a.entry, b.entry))
}

func compareEntries(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.target.Namespace, b.target.Namespace), cmp.Compare(a.target.Name, b.target.Name))
}

// listFailures puts failed writes first, then failed targets, blocked targets and pods, and unbound targets.
func (t *tracker) listFailures() (listed []v1alpha1.TargetFailure) {
	for _, failed := range t.firstFailedTasks() {
		listed = append(listed, v1alpha1.TargetFailure{Object: describe(failed.object), Reason: string(failed.step) + "Failed", Message: reconcile.ClipMessage(failed.write.Failure().GetMessage())})
	}
	type problem struct {
		state cleanup.State
		deletion
	}
	var first []problem
	consider := func(next problem) {
		first = reconcile.InsertBounded(first, next, v1alpha1.MaxFailures-len(listed), func(a, b problem) int {
			return cmp.Or(cmp.Compare(b.state, a.state), compareEntries(a.entry, b.entry), comparePods(a.pod, b.pod))
		})
	}
	for e := range t.attention {
		if state := e.decision.State; state == cleanup.Failed || state == cleanup.Blocked || state == cleanup.Unbound {
			consider(problem{state, deletion{entry: e}})
		}
		for _, pod := range t.blockedPods(e, t.pods.podIndex) {
			consider(problem{cleanup.Blocked, deletion{entry: e, pod: pod}})
		}
	}
	for _, p := range first {
		note := t.policy.ExplainState(p.target, p.decision)
		if p.pod != nil {
			note = t.explainPod(p.entry, p.pod)
		}
		listed = append(listed, v1alpha1.TargetFailure{Object: describe(t.refToDelete(p.deletion)), Reason: note.Reason, Message: reconcile.ClipMessage(note.Message)})
	}
	return listed
}

// comparePods puts nil first.
func comparePods(a, b *cleanup.Pod) int {
	a, b = cmp.Or(a, &cleanup.Pod{}), cmp.Or(b, &cleanup.Pod{})
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (t *tracker) firstFailedTasks() (first []*task) {
	for _, failed := range t.failures {
		first = reconcile.InsertBounded(first, failed, v1alpha1.MaxFailures, func(a, b *task) int {
			return compareRefs(a.object, b.object)
		})
	}
	return first
}

// wholeSecond gives a time as a status stores it, and nil for the zero time.
func wholeSecond(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return &metav1.Time{Time: at.Truncate(time.Second)}
}
