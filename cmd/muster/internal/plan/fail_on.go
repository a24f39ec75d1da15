package plan

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// The values of --fail-on. Each refuses all that the one before it does.
const (
	failOnRemovals   = "removals"
	failOnDisruption = "disruption"
	failOnChanges    = "changes"
)

var failOnValues = []string{failOnDisruption, failOnRemovals, failOnChanges}

// checkFailOn returns an error if --fail-on refuses the plan. An undecided plan is refused too, because it may show no
// changes only for lack of information.
func (o *options) checkFailOn(r *report) error {
	if o.failOn == "" {
		return nil
	}
	if found := r.count().refusedBy(o.failOn); len(found) > 0 {
		return output.Unmet(fmt.Sprintf("--fail-on %s: the plan has %s", o.failOn, strings.Join(found, " and ")))
	}
	if undecided := r.undecided(); uint(len(undecided)) > o.maxUndecided {
		return output.Unmet(fmt.Sprintf("--fail-on %s: the plan is undecided on %s; --max-undecided %d would let that pass",
			o.failOn, output.Some(undecided), len(undecided)))
	}
	return nil
}

// refusedBy describes the totals that a value of --fail-on does not allow.
func (t totals) refusedBy(failOn string) (found []string) {
	if failOn == failOnChanges && t.Changes > 0 {
		return []string{output.Count(t.Changes, "change")}
	}
	if t.Removals > 0 {
		found = append(found, output.Count(t.Removals, "removal"))
	}
	if failOn != failOnRemovals && t.NewTaints > 0 {
		found = append(found, output.Count(t.NewTaints, "new taint")+" on nodes in service")
	}
	return found
}

// noteComparison says what a plan that was made for --fail-on leaves out.
func (r *report) noteComparison(request *pb.PlanRequest) {
	if !request.GetCompare() || len(request.GetPolicies()) == 0 {
		return
	}
	r.notef("This is only what the files change. Leave out --fail-on to see what would happen anyway too.")
	var dryRuns []string
	for _, policy := range request.GetPolicies() {
		field := func(in, name string) *structpb.Value {
			return policy.GetFields()[in].GetStructValue().GetFields()[name]
		}
		if field("spec", "dryRun").GetBoolValue() {
			dryRuns = append(dryRuns, policy.GetFields()["kind"].GetStringValue()+"/"+field("metadata", "name").GetStringValue())
		}
	}
	if len(dryRuns) > 0 {
		r.notef("A dry run changes nothing, and is checked when dryRun is turned off: %s.", output.Some(dryRuns))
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
