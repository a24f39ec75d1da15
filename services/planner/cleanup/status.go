package cleanup

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// report has nothing to say while the caches fill, so that a restart writes no status.
func (c *Controller) report(name string) (report status.Report[policy.CleanupPolicyStatus], ok bool) {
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
	var wanted policy.CleanupPolicyStatus
	if t.policy != nil {
		wanted.Mode = t.policy.Mode
	}
	if t.listed {
		wanted.Targets, wanted.Failures = t.counts(), t.listFailures()
		wanted.Deletions, wanted.NextDeadline = t.listDeletions()
	}
	wanted.Status = status.Next(t.source.Status.Status, t.source.Generation, ready, t.degraded(ready, wanted))
	return status.Report[policy.CleanupPolicyStatus]{Policy: status.Ref(policy.KindCleanupPolicy, t.source), Live: t.source.Status, Wanted: wanted}, true
}

func (t *tracker) counts() policy.TargetCounts {
	count := func(state decide.State) int32 { return int32(t.census.Targets[state]) } //nolint:gosec // No cluster holds that many.
	counts := policy.TargetCounts{
		Bound: count(decide.Bound), Unbound: count(decide.Unbound), Stale: count(decide.Stale), Blocked: count(decide.Blocked), Failed: count(decide.Failed),
	}
	if t.policy != nil && t.policy.Holds(&t.census) {
		counts.Held = counts.Stale
	}
	for e := range t.notable {
		counts.Blocked += int32(len(t.blockedPods(e, t.pods.podIndex))) //nolint:gosec // No cluster holds that many.
	}
	return counts
}

func (t *tracker) listDeletions() (listed []policy.Deletion, next *metav1.Time) {
	var first []deletion
	now := time.Now()
	for e := range t.notable {
		for _, d := range t.deletions(e, t.pods.podIndex, t.otherLedgers, now) {
			first = keepFirst(first, d, policy.MaxDeletions, compareDeletions)
			if at := wholeSecond(d.at); at != nil && (next == nil || at.Before(next)) {
				next = at
			}
		}
	}
	for _, d := range first {
		listed = append(listed, policy.Deletion{Object: describe(t.subject(d)), Node: d.decision.Node(), At: wholeSecond(d.at), Held: d.held})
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
func (t *tracker) listFailures() (listed []policy.TargetFailure) {
	for _, failed := range t.firstFailedTasks() {
		listed = append(listed, policy.TargetFailure{Object: describe(failed.object), Reason: string(failed.step) + "Failed", Message: status.Clip(failed.failure)})
	}
	type problem struct {
		state decide.State
		deletion
	}
	var first []problem
	consider := func(next problem) {
		first = keepFirst(first, next, policy.MaxFailures-len(listed), func(a, b problem) int {
			return cmp.Or(cmp.Compare(b.state, a.state), compareEntries(a.entry, b.entry), comparePods(a.pod, b.pod))
		})
	}
	for e := range t.notable {
		if state := e.decision.State; state == decide.Failed || state == decide.Blocked || state == decide.Unbound {
			consider(problem{state, deletion{entry: e}})
		}
		for _, pod := range t.blockedPods(e, t.pods.podIndex) {
			consider(problem{decide.Blocked, deletion{entry: e, pod: pod}})
		}
	}
	for _, p := range first {
		note := t.policy.ExplainState(p.target, p.decision)
		if p.pod != nil {
			note = t.explainPod(p.entry, p.pod)
		}
		listed = append(listed, policy.TargetFailure{Object: describe(t.subject(p.deletion)), Reason: note.Reason, Message: status.Clip(note.Message)})
	}
	return listed
}

// comparePods puts nil first.
func comparePods(a, b *decide.Pod) int {
	a, b = cmp.Or(a, &decide.Pod{}), cmp.Or(b, &decide.Pod{})
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (t *tracker) firstFailedTasks() (first []*task) {
	for _, failed := range t.failures {
		first = keepFirst(first, failed, policy.MaxFailures, func(a, b *task) int {
			return compareRefs(a.object, b.object)
		})
	}
	return first
}

// keepFirst adds an item to a sorted list that is cut off at limit.
func keepFirst[T any](sorted []T, item T, limit int, compare func(a, b T) int) []T {
	place, _ := slices.BinarySearchFunc(sorted, item, compare)
	if place >= limit {
		return sorted
	}
	sorted = slices.Insert(sorted, place, item)
	return sorted[:min(len(sorted), limit)]
}

// wholeSecond gives a time as a status stores it, and nil for the zero time.
func wholeSecond(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return &metav1.Time{Time: at.Truncate(time.Second)}
}
