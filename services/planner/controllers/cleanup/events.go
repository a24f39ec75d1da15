package cleanup

import (
	"log/slog"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// recordEvent gives a change its log line and its Event.
func (c *Controller) recordEvent(policyName string, object *pb.ObjectRef, note cleanup.Note) {
	log, record := slog.Info, c.Events.Normal
	if note.Warning {
		log, record = slog.Warn, c.Events.Warning
	}
	log("cleanup", "policy", policyName, "object", describe(object), "reason", note.Reason, "detail", note.Message)
	record(object, note.Reason, "CleanupPolicy "+policyName+": "+note.Message)
}

func (t *tracker) record(object *pb.ObjectRef, note cleanup.Note) {
	t.recordEvent(t.name, object, note)
	if note.Reason == "Stale" {
		t.reviewPodWatch()
	}
}

func (t *tracker) recordState(e *entry, before cleanup.State) {
	if e.decision.State == cleanup.Blocked && before != cleanup.Ignored && len(e.target.Finalizers) > 0 && t.writes() {
		t.record(t.ref(e.target), t.policy.ExplainState(e.target, e.decision))
	}
}

// recordGone reports a deletion once it is complete. The policy gets an Event too, because `kubectl describe` no longer works on the target.
func (t *tracker) recordGone(e *entry) {
	if e.deleteSent && e.decision.Missing || e.decision.State == cleanup.Blocked && t.writes() {
		target, why := t.ref(e.target), "was deleted, as node "+e.decision.Node()+" is gone"
		t.record(target, cleanup.Note{Reason: "Deleted", Message: "it " + why})
		t.Events.Normal(reconcile.PolicyRef(v1alpha1.KindCleanupPolicy, t.source), "Deleted", describe(target)+" "+why)
	}
}

func (t *tracker) recordHold(recovering bool) {
	note := cleanup.Note{Reason: "HoldEnded", Message: "few enough nodes are missing without approval, so deletions go ahead"}
	if recovering {
		note.Message = "few enough nodes are missing; the targets of the rest wait again, from the last node's return"
	} else if t.holding {
		note = cleanup.Note{Reason: cleanup.ReasonHeld, Message: t.policy.HoldMessage(&t.totals), Warning: true}
	}
	if t.writes() {
		t.record(reconcile.PolicyRef(v1alpha1.KindCleanupPolicy, t.source), note)
	}
}
