package cleanup

import (
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

const reasonInvalidMode = "InvalidCleanupSetting"

// reportedHold returns the message with which a policy's status reports a hold, if it does.
func reportedHold(source *v1alpha1.CleanupPolicy) string {
	if degraded := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionDegraded); degraded != nil && degraded.Reason == cleanup.ReasonHeld {
		return degraded.Message
	}
	return ""
}

func (t *tracker) ready() (ready reconcile.Condition, known bool) {
	switch {
	case t.modeErr != nil:
		return reconcile.Condition{Reason: reasonInvalidMode, Message: t.modeErr.Error()}, true
	case t.invalid != nil:
		return reconcile.Condition{Reason: "Invalid", Message: t.invalid.Error()}, true
	case t.defaultMode == v1alpha1.CleanupDisabled:
		return reconcile.Condition{True: true, Reason: "Disabled", Message: "all cleanup is off: --cleanup-removed-nodes is false"}, true
	case t.targetsState.Err != nil:
		return unavailable(t.policy.Kind, t.targetsState.Err), true
	case t.needsPods() && t.pods.state.Err != nil:
		return unavailable(podKind, t.pods.state.Err), true
	case !t.complete() || t.reapsPods() && !t.pods.state.Current() && t.pods.state.Err == nil:
		return ready, false
	case t.policy.Mode == v1alpha1.CleanupDisabled:
		return reconcile.Condition{True: true, Reason: "Disabled", Message: "spec.mode is Disabled, so nothing is written or deleted"}, true
	}
	for _, failed := range t.firstFailedTasks() {
		if missing, found := missingRights("executor", failed.write.Failure().GetMessage()); found {
			return missing, true
		}
	}
	ready = reconcile.Condition{True: true, Reason: "Enforcing", Message: "targets are deleted after their node has gone"}
	if t.policy.Spec.DryRun {
		ready.Reason, ready.Message = "DryRun", "status.deletions lists what would be deleted"
	}
	if t.pods.state.Err != nil {
		ready.Message += "; their pods are not reaped: " + unavailable(podKind, t.pods.state.Err).Message
	}
	return ready, true
}

func (t *tracker) degraded(ready reconcile.Condition, wanted v1alpha1.CleanupPolicyStatus) reconcile.Condition {
	counts := wanted.Targets
	switch {
	case t.targetsState.Current() && t.policy.Holds(&t.totals):
		return reconcile.Condition{True: true, Reason: cleanup.ReasonHeld, Message: t.policy.HoldMessage(&t.totals)}
	case !ready.True:
		return reconcile.Condition{True: true, Reason: ready.Reason, Message: ready.Message}
	case len(wanted.Failures) > 0 && (len(t.failures) > 0 || counts.Failed > 0 || counts.Blocked > 0):
		first := wanted.Failures[0]
		return reconcile.Condition{True: true, Reason: first.Reason, Message: first.Object + ": " + first.Message}
	default:
		return reconcile.Condition{Reason: "AsExpected", Message: "nothing is failing or held"}
	}
}

// unavailable is the Ready condition of a policy that cannot list a kind.
func unavailable(kind schema.GroupVersionKind, err error) reconcile.Condition {
	if apierrors.IsNotFound(err) {
		return reconcile.Condition{Reason: "UnknownKind", Message: fmt.Sprintf(
			"the cluster does not serve %s in %s: install its CustomResourceDefinition, or correct spec.target", kind.Kind, kind.GroupVersion())}
	}
	if missing, found := missingRights("planner", err.Error()); found {
		return missing
	}
	return reconcile.Condition{Reason: "CannotList", Message: fmt.Sprintf("cannot list %s: %v", kind.Kind, err)}
}

// denial is how the API server words a refusal by any authoriser, as opposed to one by admission.
var denial = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)

func missingRights(service, refusal string) (reconcile.Condition, bool) {
	parts := denial.FindStringSubmatch(refusal)
	if parts == nil {
		return reconcile.Condition{}, false
	}
	verbs, resource, group := parts[1], parts[2], parts[3]
	if service == "planner" {
		verbs = "list and watch"
	}
	message := fmt.Sprintf("grant the %s %s on %s", service, verbs, schema.GroupResource{Group: group, Resource: resource})
	if resource != "nodes" && resource != "cleanuppolicies" {
		message += fmt.Sprintf(": add {apiGroup: %q, resource: %s} to the chart's cleanupKinds", group, resource)
	}
	return reconcile.Condition{Reason: "MissingRights", Message: message}, true
}
