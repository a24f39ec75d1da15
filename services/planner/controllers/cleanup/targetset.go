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

// targetSet is one policy's targets and what has been decided for them. Enforcing, dry run and Plan all read one.
type targetSet struct {
	name string
	// policy is nil while it is invalid, and for a policy that has just been deleted.
	policy  *cleanup.Policy
	deleted bool
	totals  cleanup.Totals
	byUID   map[string]*entry
	// targets is Current while byUID holds every target, and watchedSince is when they could first be judged.
	targets      cache.State
	watchedSince time.Time
}

// entry is one target.
type entry struct {
	target    *cleanup.Target
	decision  cleanup.Decision
	unwritten *ownership.Binding
	// deleteSent is set from when this replica sends a delete, until that has surely failed.
	deleteSent bool
	// inspect is set from when a check of the volume's use is due until it has been sent.
	inspect bool
	// timer wakes a Stale entry at wakeAt, or drops one that is Gone.
	timer  *time.Timer
	wakeAt time.Time
}

func (s *targetSet) decide(e *entry, nodes *cleanup.Nodes, now time.Time) {
	// A record that names an earlier Node than the one last seen has come back from a backup, and so has its mark.
	last, recorded := e.decision.Binding, e.target.Recorded
	if e.unwritten == nil && last != nil && recorded != nil && last.NodeCreated.After(recorded.NodeCreated) {
		e.unwritten = last
	}
	next := s.policy.Decide(e.target, e.unwritten, nodes, now)
	if s.policy.Mode != v1alpha1.CleanupDisabled && s.totals.NeedsRecording(e.target, next) {
		next.Step = cleanup.Mark
	}
	s.totals.Replace(e.decision, next)
	e.decision, e.unwritten = next, s.policy.Unwritten(e.target, next)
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

func (s *targetSet) subject(d deletion) *pb.ObjectRef {
	if d.pod != nil {
		return podRef(d.pod)
	}
	return s.ref(d.target)
}

// describe gives "Kind namespace/name".
func describe(object *pb.ObjectRef) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}
