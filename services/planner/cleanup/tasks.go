package cleanup

import (
	"log/slog"
	"strings"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// task is an object that needs a write. Its key is a target's UID, followed for a pod by "/" and the pod's key.
type task struct {
	// object, step and note describe the last try.
	object *pb.ObjectRef
	step   decide.Step
	note   decide.Note
	// inFlight is set during a try, and done after one that need not be repeated on that version of the object.
	inFlight, done bool
	failure        string
}

// schedule queues what an entry and its pods need now, and withdraws what they no longer do.
func (t *tracker) schedule(e *entry, now time.Time) {
	t.wake(e, now)
	t.scheduleKey(e.target.UID, now)
	for podKey := range t.pods.byOwner[e.target.UID] {
		t.scheduleKey(podTaskKey(e.target.UID, podKey), now)
	}
}

func podTaskKey(owner, podKey string) string { return owner + "/" + podKey }

func (t *tracker) scheduleKey(key string, now time.Time) {
	step, _, _ := t.next(key, now)
	known := t.tasks[key]
	switch {
	case step != "":
		if known == nil {
			t.tasks[key] = &task{}
		}
		lane := dispatch.Objects
		if step == decide.Bind {
			lane = dispatch.Idle
		}
		t.queue.Submit(t, key, lane)
	case known != nil && !known.inFlight:
		t.queue.Withdraw(t, key)
		t.forget(key)
	}
}

func (t *tracker) forget(key string) {
	if t.failures[key] != nil {
		t.statuses.Touch(t.source.Name)
	}
	delete(t.tasks, key)
	delete(t.failures, key)
}

// next is the step that a key may take now, if any.
func (t *tracker) next(key string, now time.Time) (decide.Step, *entry, *decide.Pod) {
	uid, podKey, isPod := strings.Cut(key, "/")
	e := t.byUID[uid]
	switch {
	case e == nil || !t.writes():
	case isPod:
		// The executor wants to see the record, so a pod goes after the mark.
		pod := t.pods.byOwner[uid][podKey]
		if pod != nil && e.decision.Step != decide.Mark && t.policy.Reaps(e.target, e.decision, pod) && t.whyPodsWait(e, now) == "" {
			return decide.Reap, e, pod
		}
	case e.decision.Step != decide.Delete || t.admits(e, now):
		return e.decision.Step, e, nil
	}
	return "", nil, nil
}

func (t *tracker) admits(e *entry, now time.Time) bool {
	for other := range t.others {
		if t.sharesKind(&other.ledger) && !other.listed && other.unavailable == nil && other.policy.Enforces() {
			return false // It may be about to select the target too.
		}
	}
	admission := t.policy.Admit(&t.census, e.decision, now)
	return admission.Now && t.whyHeld(e, t.otherLedgers, admission.At, now) == ""
}

// policiesOn names the other policies that have a record on a target, in the versions that were asked about its deletion.
func (t *tracker) policiesOn(target *decide.Target) (refs []*pb.ObjectRef) {
	for _, name := range target.OtherPolicies {
		if other := t.trackers[name]; other != nil {
			refs = append(refs, status.Ref(policy.KindCleanupPolicy, other.source))
		}
	}
	return refs
}

// Take implements dispatch.Source.
func (t *tracker) Take(key string) *pb.Action {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	step, e, pod := t.next(key, now)
	last := t.tasks[key]
	if step == "" || last == nil {
		t.forget(key)
		if e := t.byUID[key]; e != nil && !t.closed {
			t.wake(e, now) // Another node may have just vanished.
		}
		return nil
	}
	action := t.action(e.target, step, e.decision)
	next := task{object: action.GetTarget(), step: step, inFlight: true, failure: last.failure}
	switch step {
	case decide.Reap:
		next.object, next.note = podRef(pod), t.explainPod(e, pod)
		action.Step = &pb.CleanupAction_Reap_{Reap: &pb.CleanupAction_Reap{Pod: next.object, Node: pod.Node}}
	case decide.Delete:
		action.GetDelete().AgreedPolicies = t.policiesOn(e.target)
	default:
		next.note = t.policy.ExplainStep(&t.census, e.target, e.decision)
	}
	if last.done && last.object.GetResourceVersion() == next.object.GetResourceVersion() {
		return nil // The watch has yet to show the last write.
	}
	*last, e.deleteSent = next, e.deleteSent || step == decide.Delete
	return &pb.Action{Kind: &pb.Action_Cleanup{Cleanup: action}}
}

func (t *tracker) action(target *decide.Target, step decide.Step, d decide.Decision) *pb.CleanupAction {
	action := &pb.CleanupAction{Policy: status.Ref(policy.KindCleanupPolicy, t.source), Target: t.ref(target), Resource: t.resource}
	switch step {
	case decide.Reap:
	case decide.Delete:
		action.Step = &pb.CleanupAction_Delete_{Delete: &pb.CleanupAction_Delete{}}
	default:
		action.Step = &pb.CleanupAction_Record_{Record: &pb.CleanupAction_Record{Binding: t.census.Record(d.Binding), Stale: d.Label}}
	}
	return action
}

// Done implements dispatch.Source.
func (t *tracker) Done(key string, result *pb.ApplyResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last, failed := t.tasks[key], dispatch.Failed(result)
	last.inFlight, last.done = false, !failed && result.GetOutcome() != pb.Outcome_OUTCOME_STALE
	switch {
	case failed && last.failure != result.GetMessage():
		slog.Warn("cannot clean up", "policy", t.source.Name, "object", describe(last.object), "step", last.step, "error", result.GetMessage())
		last.failure, t.failures[key] = result.GetMessage(), last
		t.statuses.Touch(t.source.Name)
	case !failed && last.failure != "":
		last.failure = ""
		delete(t.failures, key)
		t.statuses.Touch(t.source.Name)
	}
	// A delete is announced when the watch shows how it ended.
	if e := t.byUID[key]; e != nil && result.GetOutcome() != pb.Outcome_OUTCOME_APPLIED {
		e.deleteSent = e.deleteSent && result.GetUncertain()
	}
	if e := t.byUID[key]; e != nil && result.GetInUse() && !t.closed {
		slog.Warn("keeping a volume that is in use", "policy", t.name, "object", describe(last.object), "detail", result.GetMessage())
		alive := *e.target
		alive.InUse = true
		t.update(e, &alive)
		t.reviewHold()
	}
	if result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED && last.step != decide.Delete {
		t.announce(last.object, last.note)
	}
	if step, _, _ := t.next(key, time.Now()); step == "" {
		t.forget(key)
	}
}
