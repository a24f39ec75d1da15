package cleanup

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/runtime/schema"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// add lists what one policy's decisions come to.
func (p *plan) add(s *targetSet, now time.Time) {
	others := slices.DeleteFunc(slices.Clone(p.sets), func(other *targetSet) bool { return other == s })
	if s.policy.Holds(&s.totals) {
		p.problem(s.name, reconcile.Condition{Reason: cleanup.ReasonHeld, Message: s.policy.HoldMessage(&s.totals)})
	}
	problemWith := func(object *pb.ObjectRef, note cleanup.Note) {
		p.Problems = append(p.Problems, &pb.CleanupProblem{Policy: s.name, Object: object, Reason: note.Reason, Message: note.Message})
	}
	for _, e := range s.byUID {
		target, d := e.target, e.decision
		if note := s.policy.ExplainState(target, d); note.Reason != "" {
			problemWith(s.ref(target), note)
		}
		for _, pod := range s.blockedPods(e, p.pods) {
			problemWith(podRef(pod), s.explainPod(e, pod))
		}
		if d.Step != "" && d.Step != cleanup.Delete {
			p.change(s, s.ref(target), d, d.Step, s.policy.ExplainStep(&s.totals, target, d).Message)
		}
		for _, next := range s.deletions(e, p.pods, slices.Values(others), now) {
			if next.pod != nil {
				p.change(s, podRef(next.pod), d, cleanup.Reap, s.explainPod(e, next.pod).Message).Held = next.held
				continue
			}
			change := p.change(s, s.ref(target), d, cleanup.Delete, "node "+d.Node()+" is gone")
			change.Due, change.Held, change.WithClaim = timestamppb.New(next.at), next.held, s.policy.Spec.DeleteClaim
			if change.GetWithClaim() {
				change.Reason += "; its claim, if it is bound to one, goes with it"
			}
		}
	}
}

func (p *plan) change(s *targetSet, object *pb.ObjectRef, d cleanup.Decision, step cleanup.Step, reason string) *pb.CleanupChange {
	change := &pb.CleanupChange{Policy: s.name, Object: object, Node: d.Node(), Step: string(step), Reason: reason}
	p.Changes = append(p.Changes, change)
	return change
}

// problem adds something that keeps a whole policy from its work.
func (p *plan) problem(policy string, why reconcile.Condition) {
	p.Problems = append(p.Problems, &pb.CleanupProblem{Policy: policy, Reason: why.Reason, Message: why.Message})
}

// unavailable empties the set, as a policy that cannot list what it needs does nothing.
func (p *plan) unavailable(s *targetSet, kind schema.GroupVersionKind, err error) {
	p.problem(s.name, unavailable(kind, err))
	clear(s.byUID)
}

// sort orders the plan by policy and then by object.
func (p *plan) sort() {
	slices.SortStableFunc(p.Changes, func(a, b *pb.CleanupChange) int {
		return cmp.Or(cmp.Compare(a.GetPolicy(), b.GetPolicy()), compareRefs(a.GetObject(), b.GetObject()))
	})
	slices.SortStableFunc(p.Problems, func(a, b *pb.CleanupProblem) int {
		return cmp.Or(cmp.Compare(a.GetPolicy(), b.GetPolicy()), compareRefs(a.GetObject(), b.GetObject()))
	})
}

func compareRefs(a, b *pb.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}
