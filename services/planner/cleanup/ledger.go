package cleanup

import (
	"time"

	"k8s.io/client-go/tools/cache"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/policy"
)

// ledger is one policy's targets and what has been decided for them. Enforcing, dry run and Plan all read one.
type ledger struct {
	name string
	// policy is nil while it is invalid.
	policy *decide.Policy
	census decide.Census
	byUID  map[string]*entry
	// listed is set while byUID holds every target, and watchedSince is when they could first be judged.
	listed       bool
	watchedSince time.Time
}

// entry is one target.
type entry struct {
	target    *decide.Target
	decision  decide.Decision
	unwritten *policy.Binding
	// deleteSent is set from when this replica sends a delete, until that has surely failed.
	deleteSent bool
	// timer wakes a Stale entry at wakeAt, or drops one that is Gone.
	timer  *time.Timer
	wakeAt time.Time
}

func (l *ledger) decide(e *entry, nodes *decide.Nodes, now time.Time) {
	// A record that names an earlier Node than the one last seen has come back from a backup, and so has its mark.
	last, recorded := e.decision.Binding, e.target.Recorded
	if e.unwritten == nil && last != nil && recorded != nil && last.NodeCreated.After(recorded.NodeCreated) {
		e.unwritten = last
	}
	next := l.policy.Decide(e.target, e.unwritten, nodes, now)
	if l.policy.Mode != policy.CleanupDisabled && l.census.NeedsRecording(e.target, next) {
		next.Step = decide.Mark
	}
	l.census.Replace(e.decision, next)
	e.decision, e.unwritten = next, l.policy.Unwritten(e.target, next)
}

func (l *ledger) sharesKind(other *ledger) bool {
	return l.policy != nil && other.policy != nil && l.policy.Kind.GroupKind() == other.policy.Kind.GroupKind()
}

func (l *ledger) ref(target *decide.Target) *pb.ObjectRef {
	return &pb.ObjectRef{
		ApiVersion: l.policy.Spec.Target.APIVersion, Kind: l.policy.Kind.Kind,
		Namespace: target.Namespace, Name: target.Name, Uid: target.UID, ResourceVersion: target.Version,
	}
}

func podRef(pod *decide.Pod) *pb.ObjectRef {
	return &pb.ObjectRef{ApiVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, Uid: pod.UID, ResourceVersion: pod.Version}
}

func (l *ledger) subject(d deletion) *pb.ObjectRef {
	if d.pod != nil {
		return podRef(d.pod)
	}
	return l.ref(d.target)
}

// describe gives "Kind namespace/name".
func describe(object *pb.ObjectRef) string {
	return object.GetKind() + " " + cache.NewObjectName(object.GetNamespace(), object.GetName()).String()
}
