package cleanup

import (
	"sync"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// retirement takes a deleted policy's marks off its targets. Nothing watches them any more, so a target
// that has changed meanwhile keeps its mark, which is harmless: no other policy trusts it.
type retirement struct {
	cleared func(*pb.ObjectRef)

	mu      sync.Mutex
	actions map[string]*pb.CleanupAction
}

var retiredNote = cleanup.Note{Reason: "Released", Message: "the policy was deleted, so the target is kept"}

// retired gives what deleting the policy does to each target that it has marked. One that only previews leaves them be.
func (t *tracker) retired(yield func(*entry, cleanup.Decision) bool) {
	for _, e := range t.byUID {
		if d := t.policy.Retire(e.target); d.Step != "" && t.policy.Enforces() && !yield(e, d) {
			return
		}
	}
}

func (t *tracker) retire() {
	c, name := t.Controller, t.name
	r := &retirement{actions: map[string]*pb.CleanupAction{}, cleared: func(target *pb.ObjectRef) { c.recordEvent(name, target, retiredNote) }}
	r.mu.Lock()
	defer r.mu.Unlock()
	for e, d := range t.retired {
		r.actions[e.target.UID] = t.action(e.target, d.Step, d)
		t.Queue.Submit(r, e.target.UID, reconcile.Objects)
	}
}

// Take implements reconcile.Source.
func (r *retirement) Take(key string) *pb.Action {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.actions[key] == nil {
		return nil
	}
	return &pb.Action{Kind: &pb.Action_Cleanup{Cleanup: r.actions[key]}}
}

// Done implements reconcile.Source.
func (r *retirement) Done(key string, result *pb.ApplyResponse) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED {
		r.cleared(r.actions[key].GetTarget())
	}
	if result.GetOutcome() != pb.Outcome_OUTCOME_FAILED {
		delete(r.actions, key)
	}
}
