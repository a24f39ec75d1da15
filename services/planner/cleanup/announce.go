package cleanup

import (
	"log/slog"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// tell gives a change its log line and its Event.
func (c *Controller) tell(policyName string, object *pb.ObjectRef, note decide.Note) {
	log, record := slog.Info, c.events.Normal
	if note.Warning {
		log, record = slog.Warn, c.events.Warning
	}
	log("cleanup", "policy", policyName, "object", describe(object), "reason", note.Reason, "detail", note.Message)
	record(object, note.Reason, "CleanupPolicy "+policyName+": "+note.Message)
}

func (t *tracker) announce(object *pb.ObjectRef, note decide.Note) {
	t.tell(t.source.Name, object, note)
	if note.Reason == "Stale" {
		t.reviewPodWatch()
	}
}

func (t *tracker) announceState(e *entry, before decide.State) {
	if e.decision.State == decide.Blocked && before != decide.Ignored && len(e.target.Finalizers) > 0 && t.writes() {
		t.announce(t.ref(e.target), t.policy.ExplainState(e.target, e.decision))
	}
}

// announceGone speaks of a deletion only once it is complete, and on the policy too, as the target can no longer be described.
func (t *tracker) announceGone(e *entry) {
	if e.deleteSent && e.decision.Missing || e.decision.State == decide.Blocked && t.writes() {
		target, why := t.ref(e.target), "was deleted, as node "+e.decision.Node()+" is gone"
		t.announce(target, decide.Note{Reason: "Deleted", Message: "it " + why})
		t.events.Normal(status.Ref(policy.KindCleanupPolicy, t.source), "Deleted", describe(target)+" "+why)
	}
}

func (t *tracker) announceHold(recovering bool) {
	note := decide.Note{Reason: "HoldEnded", Message: "few enough nodes are missing, so deletions go ahead"}
	if recovering {
		note.Message = "few enough nodes are missing; the targets of the rest wait again, from the last node's return"
	} else if t.holding {
		note = decide.Note{Reason: decide.ReasonHeld, Message: t.policy.HoldMessage(&t.census), Warning: true}
	}
	if t.writes() {
		t.announce(status.Ref(policy.KindCleanupPolicy, t.source), note)
	}
}
