package plan

import (
	"cmp"
	"fmt"
	"path"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var steps = map[cleanup.Step]string{
	cleanup.Bind:    "record its node",
	cleanup.Mark:    "mark as stale",
	cleanup.Clear:   "clear the stale mark",
	cleanup.Release: "drop its record",
}

func nameOf(object *pb.ObjectRef) string { return path.Join(object.GetNamespace(), object.GetName()) }

// addCleanup groups the bookkeeping, and gives every deletion a line of its own.
func (d diff) addCleanup(plan *pb.CleanupPlan) {
	type subject struct{ policy, kind, step string }
	for _, changes := range groupBy(plan.GetChanges(), func(c *pb.CleanupChange) subject { return subject{c.GetPolicy(), c.GetObject().GetKind(), c.GetStep()} }) {
		first := changes[0]
		id, kind := ownership.RuleID(v1alpha1.KindCleanupPolicy, first.GetPolicy()), first.GetObject().GetKind()
		var names []string
		for _, change := range changes {
			if names = append(names, nameOf(change.GetObject())); deletes(change) {
				d.add(id, output.Bad, fmt.Sprintf("- delete %s %s%s", kind, nameOf(change.GetObject()), when(change)), change.GetReason())
			}
		}
		if !deletes(first) {
			step := cmp.Or(steps[cleanup.Step(first.GetStep())], first.GetStep())
			d.add(id, output.Warning, output.Count(len(names), kind+" object")+": ~ "+step, output.Some(names))
		}
	}
	type cause struct{ policy, reason string }
	for _, problems := range groupBy(plan.GetProblems(), func(p *pb.CleanupProblem) cause { return cause{p.GetPolicy(), p.GetReason()} }) {
		var names []string
		for _, problem := range problems {
			if problem.GetObject() != nil {
				names = append(names, nameOf(problem.GetObject()))
			}
		}
		first := problems[0]
		d.add(ownership.RuleID(v1alpha1.KindCleanupPolicy, first.GetPolicy()), output.Warning, "! "+first.GetReason(), withReason(names, first.GetMessage()))
	}
}

func when(change *pb.CleanupChange) string {
	switch {
	case change.GetHeld() != "":
		return ", held back: " + change.GetHeld()
	case change.GetDue() != nil:
		return ", due " + change.GetDue().AsTime().Format(time.RFC3339)
	default:
		return ""
	}
}
