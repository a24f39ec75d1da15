package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// The values of --fail-on.
const (
	failOnChanges  = "changes"
	failOnRemovals = "removals"
)

// checkFailOn returns an error if --fail-on refuses the plan. An undecided plan is refused too, because it may show no
// changes only for lack of information.
func (o *options) checkFailOn(r *report) error {
	changes, removals := r.count()
	switch undecided := r.undecided(); {
	case o.failOn == failOnChanges && changes > 0:
		return output.Unmet("--fail-on changes: the plan has " + output.Count(changes, "change"))
	case o.failOn == failOnRemovals && removals > 0:
		return output.Unmet("--fail-on removals: the plan has " + output.Count(removals, "removal"))
	case o.failOn != "" && uint(len(undecided)) > o.maxUndecided:
		return output.Unmet(fmt.Sprintf("--fail-on %s: the plan is undecided on %s; --max-undecided %d would let that pass",
			o.failOn, output.Some(undecided), len(undecided)))
	default:
		return nil
	}
}

// decidedCleanupReasons are the problems in a cleanup plan for which the outcome is still known.
var decidedCleanupReasons = sets.New(cleanup.ReasonUnbound, cleanup.ReasonBlocked, cleanup.ReasonHeld)

// undecided names the nodes, cleanup targets and policies whose outcome the plan cannot predict.
func (r *report) undecided() []string {
	names := sets.New(r.plan.GetNodes().GetUnknown()...).Insert(r.unplanned...)
	for _, problem := range r.plan.GetNodes().GetProblems() {
		switch {
		case problem.GetReason() == node.ReasonMaxUnavailable, problem.GetReason() == node.ReasonMaxRemovals:
		case len(problem.GetNodes()) == 0:
			names.Insert(problem.GetRule())
		default:
			names.Insert(problem.GetNodes()...)
		}
	}
	for _, problem := range r.plan.GetCleanup().GetProblems() {
		switch {
		case decidedCleanupReasons.Has(problem.GetReason()):
		case problem.GetObject() == nil:
			names.Insert(ownership.RuleID(v1alpha1.KindCleanupPolicy, problem.GetPolicy()))
		default:
			names.Insert(kindAndName(problem.GetObject()))
		}
	}
	for _, blocked := range r.plan.GetNetworks().GetBlocked() {
		names.Insert(ownership.RuleID(v1alpha1.KindDeviceNetwork, blocked.GetNetwork()))
	}
	return sets.List(names)
}
