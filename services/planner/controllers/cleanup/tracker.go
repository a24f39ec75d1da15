package cleanup

import (
	"context"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// goneFor is how long a deleted target is remembered. The garbage collector
// deletes its pods only after it has gone, and they may get stuck Terminating then.
const goneFor = 10 * time.Minute

type entrySet map[*entry]struct{}

// tracker keeps one policy's targetSet current, and queues its writes. An edit that changes
// which objects the policy selects replaces the tracker, because they have to be listed again.
type tracker struct {
	*Controller
	saved
	targetSet

	stop   func()
	closed bool
	// resource is the targets' collection.
	resource string

	byKey map[string]*entry
	// byNode has each entry under each of its names.
	byNode map[string]entrySet
	// attention has every entry that is not simply bound to a live node. Those are
	// usually few, so a status or the end of a hold looks only at them.
	attention entrySet
	holding   bool

	tasks map[string]*task
	// failures are the tasks whose last try failed.
	failures map[string]*task
}

func (c *Controller) newTracker(from saved, compiled *cleanup.Policy) *tracker {
	t := &tracker{
		Controller: c, saved: from, targetSet: targetSet{name: from.source.Name, policy: compiled, byUID: map[string]*entry{}}, stop: func() {},
		byKey: map[string]*entry{}, byNode: map[string]entrySet{}, attention: entrySet{}, tasks: map[string]*task{}, failures: map[string]*task{},
		holding: reportedHold(from.source) != "",
	}
	if compiled != nil {
		hold := from.source.Status.Hold
		t.totals.Outage = compiled.ReportedOutage(reportedHold(from.source), hold != nil && *hold == v1alpha1.ApprovedHold(from.source.Annotations))
	}
	if compiled != nil && c.defaultMode != v1alpha1.CleanupDisabled {
		t.stop = c.watch(func(ctx context.Context) { t.watchTargets(ctx, compiled) })
	}
	return t
}

func (t *tracker) close() {
	t.closed = true
	t.stop()
	for _, e := range t.byUID {
		e.stopTimer()
	}
	for key := range t.tasks {
		t.Queue.Withdraw(t, key)
	}
}

// complete reports whether the targetSet has all that a decision to write needs.
func (t *tracker) complete() bool {
	return !t.closed && t.targetsState.Current() && t.nodesListed && t.policies.Phase == cache.Synced && (t.pods.state.Current() || !t.needsPods())
}

func (t *tracker) writes() bool { return t.complete() && t.policy.Enforces() }

// setTarget takes a new or changed object. The target is nil if the policy neither selects the object nor has a record on it.
func (t *tracker) setTarget(key string, target *cleanup.Target) {
	e := t.byKey[key]
	switch {
	case e == nil && target == nil:
		return
	case target == nil:
		delete(t.byKey, key)
		t.drop(e)
		return
	case e != nil && e.target.UID != target.UID:
		t.deleteTarget(key)
		e = nil
	}
	if e == nil {
		// An API server that was restored from a backup may bring back an object that we saw deleted.
		if gone := t.byUID[target.UID]; gone != nil {
			t.drop(gone)
		}
		e = &entry{target: target}
		t.byKey[key], t.byUID[target.UID] = e, e
	}
	t.nodes.Share(target)
	recovering := t.totals.Learn(target)
	if t.update(e, target); recovering {
		t.decideAttention()
	}
	t.reviewHold()
}

func (t *tracker) deleteTarget(key string) {
	e := t.byKey[key]
	if e == nil {
		return
	}
	delete(t.byKey, key)
	t.recordGone(e)
	if e.decision.Binding == nil || !t.pods.running() {
		t.drop(e)
		return
	}
	gone := *e.target
	gone.Gone = true
	t.update(e, &gone)
	t.dropLater(e)
	t.reviewHold()
}

// dropLater forgets a deleted target after goneFor, or later while its blocked pods still have to be reported.
func (t *tracker) dropLater(e *entry) {
	e.stopTimer()
	e.timer = time.AfterFunc(goneFor, func() {
		t.whileOpen(func() {
			if len(t.blockedPods(e, t.pods.podIndex)) > 0 {
				t.dropLater(e)
			} else {
				t.drop(e)
			}
		})
	})
}

func (t *tracker) drop(e *entry) {
	if t.byUID[e.target.UID] != e {
		return
	}
	t.update(e, &cleanup.Target{UID: e.target.UID})
	e.stopTimer()
	delete(t.byUID, e.target.UID)
	delete(t.attention, e)
	t.reviewHold()
}
