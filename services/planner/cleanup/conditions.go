package cleanup

import (
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

const reasonBadSwitch = "InvalidCleanupSetting"

// reportedHold returns the message with which a policy's status reports a hold, if it does.
func reportedHold(source *policy.CleanupPolicy) string {
	if degraded := meta.FindStatusCondition(source.Status.Conditions, policy.ConditionDegraded); degraded != nil && degraded.Reason == decide.ReasonHeld {
		return degraded.Message
	}
	return ""
}

func (t *tracker) ready() (ready status.Condition, known bool) {
	switch {
	case t.badSwitch != nil:
		return status.Condition{Reason: reasonBadSwitch, Message: t.badSwitch.Error()}, true
	case t.invalid != nil:
		return status.Condition{Reason: "Invalid", Message: t.invalid.Error()}, true
	case t.switched == policy.CleanupDisabled:
		return status.Condition{True: true, Reason: "Disabled", Message: "all cleanup is off: --cleanup-removed-nodes is false"}, true
	case t.unavailable != nil:
		return unavailable(t.policy.Kind, t.unavailable), true
	case t.needsPods() && t.pods.unavailable != nil:
		return unavailable(podKind, t.pods.unavailable), true
	case !t.complete() || t.reapsPods() && !t.pods.listed && t.pods.unavailable == nil:
		return ready, false
	case t.policy.Mode == policy.CleanupDisabled:
		return status.Condition{True: true, Reason: "Disabled", Message: "spec.mode is Disabled, so nothing is written or deleted"}, true
	}
	for _, failed := range t.firstFailedTasks() {
		if missing, found := missingRights("executor", failed.failure); found {
			return missing, true
		}
	}
	ready = status.Condition{True: true, Reason: "Enforcing", Message: "targets are deleted after their node has gone"}
	if t.policy.Spec.DryRun {
		ready.Reason, ready.Message = "DryRun", "status.deletions lists what would be deleted"
	}
	if t.pods.unavailable != nil {
		ready.Message += "; their pods are not reaped: " + unavailable(podKind, t.pods.unavailable).Message
	}
	return ready, true
}

func (t *tracker) degraded(ready status.Condition, wanted policy.CleanupPolicyStatus) status.Condition {
	counts := wanted.Targets
	switch {
	case t.listed && t.policy.Holds(&t.census):
		return status.Condition{True: true, Reason: decide.ReasonHeld, Message: t.policy.HoldMessage(&t.census)}
	case !ready.True:
		return status.Condition{True: true, Reason: ready.Reason, Message: ready.Message}
	case len(wanted.Failures) > 0 && (len(t.failures) > 0 || counts.Failed > 0 || counts.Blocked > 0):
		first := wanted.Failures[0]
		return status.Condition{True: true, Reason: first.Reason, Message: first.Object + ": " + first.Message}
	default:
		return status.Condition{Reason: "AsExpected", Message: "nothing is failing or held"}
	}
}

// unavailable is the Ready condition of a policy that cannot list a kind.
func unavailable(kind schema.GroupVersionKind, err error) status.Condition {
	if errors.Is(err, errUnknownKind) || apierrors.IsNotFound(err) {
		return status.Condition{Reason: "UnknownKind", Message: fmt.Sprintf(
			"the cluster does not serve %s in %s: install its CustomResourceDefinition, or correct spec.target", kind.Kind, kind.GroupVersion())}
	}
	if missing, found := missingRights("planner", err.Error()); found {
		return missing
	}
	return status.Condition{Reason: "CannotList", Message: fmt.Sprintf("cannot list %s: %v", kind.Kind, err)}
}

// denial is how the API server words a refusal by any authoriser, as opposed to one by admission.
var denial = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)

func missingRights(service, refusal string) (status.Condition, bool) {
	parts := denial.FindStringSubmatch(refusal)
	if parts == nil {
		return status.Condition{}, false
	}
	verbs, resource, group := parts[1], parts[2], parts[3]
	if service == "planner" {
		verbs = "list and watch"
	}
	message := fmt.Sprintf("grant the %s %s on %s", service, verbs, schema.GroupResource{Group: group, Resource: resource})
	if resource != "nodes" && resource != "cleanuppolicies" {
		message += fmt.Sprintf(": add {apiGroup: %q, resource: %s} to the chart's cleanupKinds", group, resource)
	}
	return status.Condition{Reason: "MissingRights", Message: message}, true
}
