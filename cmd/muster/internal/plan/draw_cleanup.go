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

// stepTexts describes the cleanup steps that delete nothing.
var stepTexts = map[cleanup.Step]string{
	cleanup.Bind:    "record its node",
	cleanup.Mark:    "mark as stale",
	cleanup.Clear:   "clear the stale mark",
	cleanup.Release: "drop its record",
}

func nameOf(object *pb.ObjectRef) string { return path.Join(object.GetNamespace(), object.GetName()) }

func kindAndName(object *pb.ObjectRef) string { return object.GetKind() + "/" + nameOf(object) }

// addCleanup gives every deletion a line of its own, and groups the steps that only change our annotations.
func (d diff) addCleanup(plan *pb.CleanupPlan) {
	type subject struct{ policy, kind, step string }
	for _, changes := range output.GroupBy(plan.GetChanges(), func(c *pb.CleanupChange) subject { return subject{c.GetPolicy(), c.GetObject().GetKind(), c.GetStep()} }) {
		first := changes[0]
		id, kind := ownership.RuleID(v1alpha1.KindCleanupPolicy, first.GetPolicy()), first.GetObject().GetKind()
		var names []string
		for _, change := range changes {
			if names = append(names, nameOf(change.GetObject())); deletes(change) {
				d.add(id, output.Bad, fmt.Sprintf("- delete %s %s%s", kind, nameOf(change.GetObject()), timing(change)), change.GetReason())
			}
		}
		if !deletes(first) {
			step := cmp.Or(stepTexts[cleanup.Step(first.GetStep())], first.GetStep())
			d.add(id, output.Warning, output.Count(len(names), kind+" object")+": ~ "+step, output.Some(names))
		}
	}
	type cause struct{ policy, reason string }
	for _, problems := range output.GroupBy(plan.GetProblems(), func(p *pb.CleanupProblem) cause { return cause{p.GetPolicy(), p.GetReason()} }) {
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

// timing says when a deletion is due, or why it is held back.
func timing(change *pb.CleanupChange) string {
	switch {
	case change.GetHeld() != "":
		return ", held back: " + change.GetHeld()
	case change.GetDue() != nil:
		return ", due " + change.GetDue().AsTime().Format(time.RFC3339)
	default:
		return ""
	}
}
