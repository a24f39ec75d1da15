package cleanup

import (
	"iter"
	"time"

	"k8s.io/client-go/tools/cache"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/policy"
)

// ledger is one policy's targets and what has been decided for them. Enforcing, dry run and Plan all read one.
type ledger struct {
	// policy is nil while it is invalid.
	policy *decide.Policy
	census decide.Census
	byUID  map[string]*entry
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
	next := l.policy.Decide(e.target, e.unwritten, nodes, now)
	l.census.Replace(e.decision, next)
	e.decision, e.unwritten = next, l.policy.Unwritten(e.target, next)
}

func (l *ledger) sharesKind(other *ledger) bool {
	return l.policy != nil && other.policy != nil && l.policy.Kind.GroupKind() == other.policy.Kind.GroupKind()
}

// deletion is a target, or one of its pods, that is to be deleted.
type deletion struct {
	*entry

	pod *decide.Pod
	// at is zero for a pod, which does not wait.
	at time.Time
	// held says why it is held back, if it is.
	held string
}

const tooManyMissing = "too many nodes are missing"

// deletions lists what is to be deleted on account of one entry.
func (l *ledger) deletions(e *entry, pods podIndex, rivals iter.Seq[*ledger], now time.Time) (found []deletion) {
	held := ""
	if l.policy.Holds(&l.census) {
		held = tooManyMissing
	}
	for _, pod := range pods.byOwner[e.target.UID] {
		if l.policy.Reaps(e.target, e.decision, pod) {
			found = append(found, deletion{entry: e, pod: pod, held: held})
		}
	}
	if at := l.policy.Admit(&l.census, e.decision, now).At; !at.IsZero() {
		if held == "" {
			held = keeperOf(e, rivals, later(at, now))
		}
		found = append(found, deletion{entry: e, at: at, held: held})
	}
	return found
}

// keeperOf names another policy that selects the target and would not delete it at that time.
func keeperOf(e *entry, rivals iter.Seq[*ledger], at time.Time) string {
	keeper := ""
	for rival := range rivals {
		theirs := rival.byUID[e.target.UID]
		if theirs != nil && rival.policy.Keeps(&rival.census, theirs.decision, at) && (keeper == "" || rival.policy.Name < keeper) {
			keeper = rival.policy.Name
		}
	}
	if keeper == "" {
		return ""
	}
	return "CleanupPolicy " + keeper + " keeps it longer"
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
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
