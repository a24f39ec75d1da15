package cleanup

import (
	"reflect"

	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/policy"
)

// saved is a policy as the cluster has it.
type saved struct {
	source *policy.CleanupPolicy
	// invalid says why it cannot be used, if it cannot.
	invalid error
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
	if t != nil && t.source.Generation == next.source.Generation {
		t.source = next.source
		return
	}

	var compiled *decide.Policy
	if next.invalid == nil {
		compiled, next.invalid = decide.Compile(next.source, c.switched)
	}
	if t != nil && observeAlike(t.policy, compiled) {
		t.saved, t.policy = next, compiled
	} else {
		if t != nil {
			t.close()
		}
		t = c.newTracker(next, compiled)
		c.trackers[name] = t
	}
	c.reviewPodWatch()
	t.reviewAll()
	t.reviewRivals()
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
	t.reviewRivals()
}

// observeAlike reports whether two versions of a policy make the same Target of every object.
// If they do not, the objects have to be listed again, as nothing else of them is kept.
func observeAlike(a, b *decide.Policy) bool {
	return a != nil && b != nil && a.Spec.NodeName == b.Spec.NodeName && a.Spec.Hostname == b.Spec.Hostname &&
		reflect.DeepEqual(a.Spec.Target, b.Spec.Target)
}

// rivals are the other policies that name the same kind.
func (t *tracker) rivals(yield func(*tracker) bool) {
	for _, other := range t.trackers {
		if other != t && t.sharesKind(&other.ledger) && !yield(other) {
			return
		}
	}
}

func (t *tracker) reviewRivals() {
	for rival := range t.rivals {
		rival.reviewNotable()
	}
}
