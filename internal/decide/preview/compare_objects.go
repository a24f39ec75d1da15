package preview

import (
	"encoding/json"
	"path"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// SpecDigests has a digest of the spec of each policy that does not select nodes, by Kind/name or Kind/namespace/name.
type SpecDigests map[string]string

// Add notes a policy's spec.
func (d SpecDigests) Add(kind v1alpha1.Kind, policy v1alpha1.Policy) {
	var object struct{ Spec json.RawMessage }
	// The policy was decoded from JSON, so it encodes.
	encoded, _ := json.Marshal(policy)
	_ = json.Unmarshal(encoded, &object)
	d[identify(kind, policy)] = ownership.Digest(string(object.Spec))
}

// ChangedOthers returns the IDs of the policies that do not select nodes, and that would be created, edited or deleted.
func (u *Unsaved) ChangedOthers(saved SpecDigests) []string {
	given, changed := SpecDigests{}, sets.New[string]()
	for _, policy := range u.Others {
		given.Add(v1alpha1.Kind(policy.GetObjectKind().GroupVersionKind().Kind), policy)
	}
	for id, digest := range given {
		if digest != saved[id] {
			changed.Insert(id)
		}
	}
	if u.Prune {
		changed = changed.Union(sets.KeySet(saved).Difference(sets.KeySet(given)))
	}
	return sets.List(changed)
}

// Subtract drops from the cleanup and network parts of a plan whatever is in the Baseline's plan too.
func Subtract(plan, baseline *pb.PlanResponse, now time.Time) {
	if c := plan.GetCleanup(); c != nil {
		c.Changes = subtract(c.GetChanges(), baseline.GetCleanup().GetChanges(), cleanupStep, func(change, anyway *pb.CleanupChange) bool {
			return !goesFurther(change, anyway, now)
		})
		c.Problems = subtract(c.GetProblems(), baseline.GetCleanup().GetProblems(), func(p *pb.CleanupProblem) string {
			return path.Join(p.GetPolicy(), objectPath(p.GetObject()))
		}, func(a, b *pb.CleanupProblem) bool { return a.GetReason() == b.GetReason() })
	}
	if n := plan.GetNetworks(); n != nil {
		n.Changes = subtract(n.GetChanges(), baseline.GetNetworks().GetChanges(), func(a *pb.AttachmentAction) string {
			return path.Join(a.GetNamespace(), a.GetName())
		}, func(a, b *pb.AttachmentAction) bool { return proto.Equal(a.GetAfter(), b.GetAfter()) })
		n.Blocked = subtract(n.GetBlocked(), baseline.GetNetworks().GetBlocked(), (*pb.BlockedNetwork).GetNetwork,
			func(a, b *pb.BlockedNetwork) bool { return a.GetReason() == b.GetReason() })
	}
}

// subtract drops each item that is covered by one of the baseline's items on the same subject.
func subtract[T any](items, baseline []T, subject func(T) string, isCovered func(item, by T) bool) []T {
	bySubject := map[string][]T{}
	for _, item := range baseline {
		bySubject[subject(item)] = append(bySubject[subject(item)], item)
	}
	return slices.DeleteFunc(items, func(item T) bool {
		return slices.ContainsFunc(bySubject[subject(item)], func(by T) bool { return isCovered(item, by) })
	})
}

// cleanupStep identifies a step on an object. A deletion is the same whichever policy asks for it, but each policy
// keeps its own record.
func cleanupStep(change *pb.CleanupChange) string {
	step := path.Join(change.GetStep(), objectPath(change.GetObject()))
	if cleanup.Step(change.GetStep()).Deletes() {
		return step
	}
	return path.Join(step, change.GetPolicy())
}

func objectPath(object *pb.ObjectRef) string {
	return path.Join(object.GetApiVersion(), object.GetKind(), object.GetNamespace(), object.GetName())
}

// goesFurther reports whether a deletion that is coming anyway would come sooner, be released, or take a claim with it.
func goesFurther(change, anyway *pb.CleanupChange, now time.Time) bool {
	was := anyway.GetDue().AsTime()
	sooner := was.After(now) && change.GetDue().AsTime().Before(was)
	return sooner || anyway.GetHeld() != "" && change.GetHeld() == "" || change.GetWithClaim() && !anyway.GetWithClaim()
}
