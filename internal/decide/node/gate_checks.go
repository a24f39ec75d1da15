package node

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// checkResult is the outcome of a gate's conditions and checks on one node. A failure takes precedence over an error,
// and an error over unknown hardware.
type checkResult struct {
	failures []string
	// hardwareFailed is set when one of the failures is a check on hardware.
	hardwareFailed bool
	// definite is set when one of the failures is a check, or a condition that is True or False. A condition that is
	// Unknown, or that has not been reported yet, does not show that anything is wrong.
	definite       bool
	err            error
	unknown        bool
	lacksCondition bool
}

func (f checkResult) failed() bool { return len(f.failures) > 0 }
func (f checkResult) passed() bool { return !f.failed() && f.err == nil && !f.unknown }

func (g *gate) runChecks(e *Evaluation, state ownership.Gate) checkResult {
	var result checkResult
	for _, required := range g.conditions {
		condition := e.Node.condition(required.Type)
		status := string(cmp.Or(required.DefaultStatus, corev1.ConditionUnknown))
		if condition == nil {
			result.lacksCondition = true
		} else {
			status = condition.GetStatus()
		}
		switch {
		case condition != nil && g.mode == v1alpha1.PerBoot && !e.reportedSinceBoot(condition, state.Reboot):
			result.failures = append(result.failures, fmt.Sprintf("condition %s has not been reported since the node booted", required.Type))
		case status == string(required.RequiredStatus):
		case condition == nil:
			result.definite = result.definite || status != string(corev1.ConditionUnknown)
			result.failures = append(result.failures, fmt.Sprintf("condition %s is not reported", required.Type))
		default:
			result.definite = result.definite || status != string(corev1.ConditionUnknown)
			result.failures = append(result.failures, fmt.Sprintf("condition %s is %s", required.Type, status))
		}
	}
	if g.anyOf && len(result.failures) < len(g.conditions) {
		result.failures, result.definite = nil, false
	}

	for _, check := range g.checks {
		if !e.canRun(check.expression) {
			result.unknown = true
			continue
		}
		switch holds, err := check.expression.Bool(&e.input); {
		case err != nil:
			result.err = cmp.Or(result.err, fmt.Errorf("check %s: %w", check.name, err))
		case !holds:
			result.failures = append(result.failures, "check "+check.name+" failed")
			result.definite = true
			result.hardwareFailed = result.hardwareFailed || check.expression.ReadsHardware()
		}
	}
	return result
}
