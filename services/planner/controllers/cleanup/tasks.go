package cleanup

import (
	"log/slog"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// task is an object that needs a write. Its key is a target's UID, followed for a pod by "/" and the pod's key.
type task struct {
	// object, step and note describe the last try.
	object *pb.ObjectRef
	step   cleanup.Step
	note   cleanup.Note
	write  reconcile.Expectation
}

// schedule queues what an entry and its pods need now, and withdraws what they no longer do.
func (t *tracker) schedule(e *entry, now time.Time) {
	t.setTimer(e, now)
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
		lane := reconcile.Objects
		if step == cleanup.Bind || step == cleanup.Inspect {
			lane = reconcile.Idle
		}
		t.Queue.Submit(t, key, lane)
	case known != nil && !known.write.InFlight():
		t.Queue.Withdraw(t, key)
		t.forget(key)
	}
}

func (t *tracker) forget(key string) {
	if t.failures[key] != nil {
		t.statuses.Touch(t.name)
	}
	delete(t.tasks, key)
	delete(t.failures, key)
}

// next returns the step to take now for a task's key, with its entry and pod, or an empty step for none.
func (t *tracker) next(key string, now time.Time) (cleanup.Step, *entry, *cleanup.Pod) {
	uid, podKey, isPod := strings.Cut(key, "/")
	e := t.byUID[uid]
	switch {
	case e == nil || !t.writes():
	case isPod:
		// The executor checks the target's record before it reaps a pod, so the mark has to be written first.
		pod := t.pods.byOwner[uid][podKey]
		if pod != nil && e.decision.Step != cleanup.Mark && t.policy.Reaps(e.target, e.decision, pod) && t.whyPodsWait(e, now) == "" {
			return cleanup.Reap, e, pod
		}
	case e.decision.Step == "" && e.inspect && e.decision.State == cleanup.Stale:
		return cleanup.Inspect, e, nil
	case e.decision.Step != cleanup.Delete || t.admits(e, now):
		return e.decision.Step, e, nil
	}
	return "", nil, nil
}

func (t *tracker) admits(e *entry, now time.Time) bool {
	for other := range t.others {
		if t.sharesKind(&other.targetSet) && !other.targetsState.Current() && other.targetsState.Err == nil && other.policy.Enforces() {
			return false // That policy is still listing its targets, and may turn out to select this one.
		}
	}
	admission := t.policy.Admit(&t.totals, e.decision, now)
	return admission.Now && t.whyHeld(e, t.otherSets, admission.At, now) == ""
}

// policiesOn names the other policies that have a record on a target, in the versions that were asked about its deletion.
func (t *tracker) policiesOn(target *cleanup.Target) (refs []*pb.ObjectRef) {
	for _, name := range target.OtherPolicies {
		if other := t.trackers[name]; other != nil {
			refs = append(refs, reconcile.PolicyRef(v1alpha1.KindCleanupPolicy, other.source))
		}
	}
	return refs
}

// Take implements reconcile.Source.
func (t *tracker) Take(key string) *pb.Action {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	step, e, pod := t.next(key, now)
	last := t.tasks[key]
	if step == "" || last == nil {
		t.forget(key)
		if e := t.byUID[key]; e != nil && !t.closed {
			t.setTimer(e, now) // Another node may have just vanished.
		}
		return nil
	}
	action := t.action(e.target, step, e.decision)
	object, note := action.GetTarget(), cleanup.Note{}
	switch step {
	case cleanup.Reap:
		object, note = podRef(pod), t.explainPod(e, pod)
		action.Step = &pb.CleanupAction_Reap_{Reap: &pb.CleanupAction_Reap{Pod: object, Node: pod.Node}}
	case cleanup.Inspect:
		action.GetRecord().Inspect, e.inspect = true, false
	case cleanup.Delete:
		action.GetDelete().AgreedPolicies = t.policiesOn(e.target)
	default:
		note = t.policy.ExplainStep(&t.totals, e.target, e.decision)
	}
	if last.write.Observe(object.GetResourceVersion()); last.write.Pending() {
		return nil
	}
	last.write.Sent()
	last.object, last.step, last.note = object, step, note
	e.deleteSent = e.deleteSent || step == cleanup.Delete
	return &pb.Action{Kind: &pb.Action_Cleanup{Cleanup: action}}
}

func (t *tracker) action(target *cleanup.Target, step cleanup.Step, d cleanup.Decision) *pb.CleanupAction {
	action := &pb.CleanupAction{Policy: reconcile.PolicyRef(v1alpha1.KindCleanupPolicy, t.source), Target: t.ref(target), Resource: t.resource}
	switch step {
	case cleanup.Reap:
	case cleanup.Delete:
		action.Step = &pb.CleanupAction_Delete_{Delete: &pb.CleanupAction_Delete{}}
	default:
		action.Step = &pb.CleanupAction_Record_{Record: &pb.CleanupAction_Record{Binding: t.totals.Record(d.Binding), Stale: d.Label}}
	}
	return action
}

// Done implements reconcile.Source.
func (t *tracker) Done(key string, result *pb.ApplyResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.tasks[key]
	earlier := last.write.Failure()
	last.write.Answered(result)
	switch failure := last.write.Failure(); {
	case failure != nil && failure.GetMessage() != earlier.GetMessage():
		slog.Warn("cannot clean up", "policy", t.name, "object", describe(last.object), "step", last.step, "error", failure.GetMessage())
		t.failures[key] = last
		t.statuses.Touch(t.name)
	case failure == nil && earlier != nil:
		delete(t.failures, key)
		t.statuses.Touch(t.name)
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
	if result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED && last.note.Reason != "" {
		t.record(last.object, last.note)
	}
	if step, _, _ := t.next(key, time.Now()); step == "" {
		t.forget(key)
	}
}
