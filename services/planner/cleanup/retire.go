package cleanup

import (
	"sync"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
)

// retirement takes a deleted policy's marks off its targets. Nothing watches them any more, so a target
// that has changed meanwhile keeps its mark, which is harmless: no other policy trusts it.
type retirement struct {
	cleared func(*pb.ObjectRef)

	mu      sync.Mutex
	actions map[string]*pb.CleanupAction
}

var retiredNote = decide.Note{Reason: "Released", Message: "the policy was deleted, so the target is kept"}

// retired gives what deleting the policy does to each target that it has marked. One that only previews leaves them be.
func (t *tracker) retired(yield func(*entry, decide.Decision) bool) {
	for _, e := range t.byUID {
		if d := t.policy.Retire(e.target); d.Step != "" && t.policy.Enforces() && !yield(e, d) {
			return
		}
	}
}

func (t *tracker) retire() {
	c, name := t.Controller, t.source.Name
	r := &retirement{actions: map[string]*pb.CleanupAction{}, cleared: func(target *pb.ObjectRef) { c.tell(name, target, retiredNote) }}
	r.mu.Lock()
	defer r.mu.Unlock()
	for e, d := range t.retired {
		r.actions[e.target.UID] = t.action(e.target, d.Step, d)
		t.queue.Submit(r, e.target.UID, dispatch.Objects)
	}
}

// Take implements dispatch.Source.
func (r *retirement) Take(key string) *pb.Action {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.actions[key] == nil {
		return nil
	}
	return &pb.Action{Kind: &pb.Action_Cleanup{Cleanup: r.actions[key]}}
}

// Done implements dispatch.Source.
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
