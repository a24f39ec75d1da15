package cleanup

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
)

// add lists what a decided ledger comes to.
func (p *Plan) add(l *ledger, pods podIndex, all []*ledger, now time.Time) {
	name := l.policy.Name
	others := slices.DeleteFunc(slices.Clone(all), func(other *ledger) bool { return other == l })
	if l.policy.Holds(&l.census) {
		p.Problems = append(p.Problems, Problem{Policy: name, Reason: decide.ReasonHeld, Message: l.policy.HoldMessage(&l.census)})
	}
	for _, e := range l.byUID {
		target, d := e.target, e.decision
		if note := l.policy.ExplainState(target, d); note.Reason != "" {
			p.Problems = append(p.Problems, Problem{name, l.ref(target), note.Reason, note.Message})
		}
		for _, pod := range l.blockedPods(e, pods) {
			p.Problems = append(p.Problems, Problem{name, podRef(pod), decide.ReasonBlocked, l.explainPod(e, pod).Message})
		}
		if d.Step != "" && d.Step != decide.Delete {
			p.Changes = append(p.Changes, Change{Policy: name, Object: l.ref(target), Node: d.Node(), Step: d.Step, Reason: l.policy.ExplainStep(&l.census, target, d).Message})
		}
		for _, doomed := range l.deletions(e, pods, slices.Values(others), now) {
			change := Change{Policy: name, Object: l.subject(doomed), Node: d.Node(), Step: decide.Delete, At: doomed.at, Held: doomed.held}
			if change.Reason = "node " + d.Node() + " is gone"; doomed.pod != nil {
				change.Step, change.Reason = decide.Reap, l.explainPod(e, doomed.pod).Message
			} else if l.policy.Spec.DeleteClaim {
				change.Reason += "; its claim, if it is bound to one, goes with it"
			}
			p.Changes = append(p.Changes, change)
		}
	}
}

// unavailable empties the ledger, as a policy that cannot list what it needs does nothing.
func (p *Plan) unavailable(l *ledger, kind schema.GroupVersionKind, err error) {
	why := unavailable(kind, err)
	p.Problems = append(p.Problems, Problem{Policy: l.policy.Name, Reason: why.Reason, Message: why.Message})
	clear(l.byUID)
	l.listed = false
}

func compareRefs(a, b *pb.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}
