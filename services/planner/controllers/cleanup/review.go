package cleanup

import (
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
)

// update decides an entry again, and brings its indexes, timer and tasks in line.
func (t *tracker) update(e *entry, target *cleanup.Target) {
	before, namesBefore, now := e.decision, e.names(), time.Now()
	if e.target = target; !t.nodesListed {
		return
	}
	t.decide(e, t.nodes, now)
	t.index(e, namesBefore)

	_, neededAttention := t.attention[e]
	if e.decision.State != cleanup.Bound || target.Deleting {
		t.attention[e] = struct{}{}
		t.statuses.Touch(t.policy.Name)
	} else if neededAttention || before.State != cleanup.Bound || t.holding {
		delete(t.attention, e)
		t.statuses.Touch(t.policy.Name)
	}
	if before.State != e.decision.State {
		t.recordState(e, before.State)
	}
	if before.State != e.decision.State || e.decision.State == cleanup.Stale {
		for other := range t.others {
			if theirs := other.byUID[target.UID]; theirs != nil {
				other.schedule(theirs, now)
				t.statuses.Touch(other.name)
			}
		}
	}
	t.schedule(e, now)
}

// names are those under which a change to a Node finds the entry.
func (e *entry) names() [3]string {
	names := [3]string{e.target.NodeKey, e.decision.Node()}
	// A volume's machine may come back under another name. A machineID that clones share says nothing of that.
	if b := e.decision.Binding; e.decision.State == cleanup.Stale && e.target.Claim != "" && !b.Cloned {
		names[2] = b.Machine.MachineID
	}
	return names
}

func (t *tracker) index(e *entry, before [3]string) {
	names := e.names()
	for _, name := range before {
		if !slices.Contains(names[:], name) {
			if delete(t.byNode[name], e); len(t.byNode[name]) == 0 {
				delete(t.byNode, name)
			}
		}
	}
	for _, name := range names {
		if name == "" {
			continue
		}
		if t.byNode[name] == nil {
			t.byNode[name] = entrySet{}
		}
		t.byNode[name][e] = struct{}{}
	}
}

// setTimer has a Stale entry decided again when it may be deleted, or is next to be inspected.
func (t *tracker) setTimer(e *entry, now time.Time) {
	if !e.wakeAt.IsZero() && !e.wakeAt.After(now) {
		return // A timer that is about to fire has yet to do its work.
	}
	at := t.policy.Admit(&t.totals, e.decision, now).At
	if rechecked := t.policy.RecheckEnds(e.decision, at, t.watchedSince); !rechecked.IsZero() {
		at = rechecked
	}
	inspection := t.policy.NextInspection(e.target, e.decision, now)
	if !inspection.IsZero() {
		at = inspection
	}
	if at.Equal(e.wakeAt) || !at.IsZero() && !at.After(now) {
		return
	}
	if e.stopTimer(); at.IsZero() {
		return
	}
	e.wakeAt = at
	e.timer = time.AfterFunc(at.Sub(now), func() {
		t.whileOpen(func() {
			if e.wakeAt.Equal(at) {
				e.stopTimer()
				e.inspect = !inspection.IsZero()
				t.update(e, e.target)
			}
		})
	})
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
	}
	e.timer, e.wakeAt = nil, time.Time{}
}

func (t *tracker) whileOpen(change func()) {
	t.locked(func() {
		if !t.closed {
			change()
		}
	})
}

// reviewNode decides the entries under a node's name and hostnames again.
func (t *tracker) reviewNode(names []string) {
	for i, name := range names {
		if !slices.Contains(names[:i], name) {
			for e := range t.byNode[name] {
				t.update(e, e.target)
			}
		}
	}
	t.reviewHold()
}

func (t *tracker) reviewAll() {
	for _, e := range t.byUID {
		t.update(e, e.target)
	}
	t.reviewHold()
	t.statuses.Touch(t.name)
}

func (t *tracker) scheduleAttention() {
	now := time.Now()
	for e := range t.attention {
		t.schedule(e, now)
	}
	t.statuses.Touch(t.name)
}

func (t *tracker) decideAttention() {
	for e := range t.attention {
		t.update(e, e.target)
	}
}

// reviewHold is called after each batch of updates, to notice a hold beginning or ending.
// Nothing is queued behind a hold, so when one ends each deletion is decided afresh.
func (t *tracker) reviewHold() {
	if !t.complete() {
		return
	}
	now, first := time.Now(), t.watchedSince.IsZero()
	if first {
		t.watchedSince = now
	}
	recovering := t.policy.ReviewOutage(&t.totals, now)
	changed := t.holding != t.policy.Holds(&t.totals)
	if changed {
		t.holding = !t.holding
		t.recordHold(recovering)
	}
	if first || changed || recovering {
		t.decideAttention()
		t.statuses.Touch(t.name)
		t.reviewOthers()
	}
}
