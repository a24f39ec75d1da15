package cleanup

import (
	"reflect"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
)

// protectsAfterDeletion is how long a deleted policy's records still protect their targets from other policies.
// `kubectl replace --force` deletes a policy for a moment, and deleting a folder of them removes the patient one first as often as not.
const protectsAfterDeletion = 5 * time.Second

// saved is a policy as the cluster has it.
type saved struct {
	source *v1alpha1.CleanupPolicy
	// invalid says why it cannot be used, if it cannot.
	invalid error
	// compiled is nil if it is invalid.
	compiled *cleanup.Policy
}

// compile must be called without the lock, which the watch on Nodes needs before any gate can close.
func (c *Controller) compile(s saved) saved {
	if s.compiled = nil; s.invalid == nil {
		s.compiled, s.invalid = cleanup.Compile(s.source, c.defaultMode)
	}
	return s
}

func (c *Controller) setPolicy(next saved) {
	name := next.source.Name
	if next.source.DeletionTimestamp != nil {
		c.deletePolicy(name)
		return
	}
	if t := c.trackers[name]; t != nil && t.source.UID != next.source.UID {
		c.deletePolicy(name)
	}
	c.statuses.Touch(name)
	t := c.trackers[name]
	if t != nil && t.source.Generation == next.source.Generation && v1alpha1.ApprovedHold(t.source.Annotations) == v1alpha1.ApprovedHold(next.source.Annotations) {
		t.source = next.source
		return
	}

	compiled := next.compiled
	if t != nil && observeAlike(t.policy, compiled) {
		t.saved, t.policy = next, compiled
	} else {
		replacement := c.newTracker(next, compiled)
		if t != nil {
			t.close()
			if !t.watchedSince.IsZero() || t.totals.Outage != (cleanup.Outage{}) {
				replacement.totals.Outage = t.totals.Outage
			}
		}
		t, c.trackers[name] = replacement, replacement
	}
	c.reviewPodWatch()
	t.reviewAll()
	t.reviewOthers()
}

func (c *Controller) deletePolicy(name string) {
	t := c.trackers[name]
	if t == nil {
		return
	}
	t.retire()
	t.close()
	delete(c.trackers, name)
	c.statuses.Forget(name)
	c.reviewPodWatch()

	standIn := &targetSet{name: name, deleted: true}
	c.justDeleted[name] = standIn
	time.AfterFunc(protectsAfterDeletion, func() {
		c.locked(func() {
			if c.justDeleted[name] == standIn {
				delete(c.justDeleted, name)
				t.reviewOthers()
			}
		})
	})
	t.reviewOthers()
}

// observeAlike reports whether two versions of a policy make the same Target of every object.
// If they do not, the objects have to be listed again, as nothing else of them is kept.
func observeAlike(a, b *cleanup.Policy) bool {
	return a != nil && b != nil && a.Spec.NodeName == b.Spec.NodeName && a.Spec.Hostname == b.Spec.Hostname &&
		reflect.DeepEqual(a.Spec.Target, b.Spec.Target)
}

// others are all the other policies. Any of them may have a record on a target, whatever kind it names now.
func (t *tracker) others(yield func(*tracker) bool) {
	for _, other := range t.trackers {
		if other != t && !yield(other) {
			return
		}
	}
}

func (t *tracker) otherSets(yield func(*targetSet) bool) {
	for name, standIn := range t.justDeleted {
		if t.trackers[name] == nil && !yield(standIn) {
			return
		}
	}
	t.others(func(other *tracker) bool { return yield(&other.targetSet) })
}

func (t *tracker) reviewOthers() {
	for other := range t.others {
		other.scheduleAttention()
	}
}
