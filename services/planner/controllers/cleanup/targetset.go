package cleanup

import (
	"path"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// targetSet is one policy's targets and what has been decided for them. Enforcement, dry runs and Plan all use
// this type.
type targetSet struct {
	name string
	// policy is nil while it is invalid, and for a policy that has just been deleted.
	policy  *cleanup.Policy
	deleted bool
	totals  cleanup.Totals
	byUID   map[string]*entry
	// targetsState is the state of the watch on the targets. While it is Current, byUID holds all of them.
	targetsState cache.State
	// watchedSince is when this planner first had everything that it needs to decide. A deletion that was already due
	// then waits a little longer, in case the cluster has just been restored from a backup.
	watchedSince time.Time
}

// entry is one target.
type entry struct {
	target   *cleanup.Target
	decision cleanup.Decision
	// unwrittenBinding is the binding that we decided on and that the target's annotation does not have yet, as in a dry
	// run, on a standby replica, or while the write is queued.
	unwrittenBinding *ownership.Binding
	// deleteSent is set when this replica sends a delete. It stays set if the outcome is uncertain, so that the deletion
	// still gets its Event.
	deleteSent bool
	// inspect is set when it is time to ask the executor whether the volume has come into use, and is cleared when that
	// request is sent.
	inspect bool
	// timer wakes a Stale entry at wakeAt, or drops one that is Gone.
	timer  *time.Timer
	wakeAt time.Time
}

func (s *targetSet) decide(e *entry, nodes *cleanup.Nodes, now time.Time) {
	// If the target's annotation names an older Node than our last decision did, the annotation was restored from a
	// backup. It may still say that the node is gone, with a grace period that has long run out, so Decide is given the
	// newer binding that we remember.
	last, recorded := e.decision.Binding, e.target.Recorded
	if e.unwrittenBinding == nil && last != nil && recorded != nil && last.NodeCreated.After(recorded.NodeCreated) {
		e.unwrittenBinding = last
	}
	next := s.policy.Decide(e.target, e.unwrittenBinding, nodes, now)
	// When a hold ends, the remaining targets wait again. Marking them again stores when the hold ended, so that the next
	// leader waits too.
	if s.policy.Mode != v1alpha1.CleanupDisabled && s.totals.NeedsHoldEndRecorded(e.target, next) {
		next.Step = cleanup.Mark
	}
	s.totals.Replace(e.decision, next)
	e.decision, e.unwrittenBinding = next, s.policy.Unwritten(e.target, next)
}

func (s *targetSet) sharesKind(other *targetSet) bool {
	return s.policy != nil && other.policy != nil && s.policy.Kind.GroupKind() == other.policy.Kind.GroupKind()
}

func (s *targetSet) ref(target *cleanup.Target) *pb.ObjectRef {
	return &pb.ObjectRef{
		ApiVersion: s.policy.Spec.Target.APIVersion, Kind: s.policy.Kind.Kind,
		Namespace: target.Namespace, Name: target.Name, Uid: target.UID, ResourceVersion: target.Version,
	}
}

func podRef(pod *cleanup.Pod) *pb.ObjectRef {
	return &pb.ObjectRef{ApiVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, Uid: pod.UID, ResourceVersion: pod.Version}
}

func (s *targetSet) refToDelete(d deletion) *pb.ObjectRef {
	if d.pod != nil {
		return podRef(d.pod)
	}
	return s.ref(d.target)
}

// describe gives "Kind namespace/name".
func describe(object *pb.ObjectRef) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}
