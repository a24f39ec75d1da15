package node

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// checkResult is the outcome of a gate's conditions and checks on one node. A failure takes precedence over an error,
// and an error over unknown hardware.
type checkResult struct {
	failures []string
	// hardwareFailed is set when one of the failures is a check on hardware.
	hardwareFailed bool
	// failingNICs has the addresses of the NICs that failed a check.
	failingNICs []string
	// definite is set when one of the failures is a check, or a condition that is True or False. A condition that is
	// Unknown, or that has not been reported yet, does not show that anything is wrong.
	definite bool
	err      error
	// unknown is set if a check has no result yet.
	unknown        error
	lacksCondition bool
}

func (f checkResult) failed() bool { return len(f.failures) > 0 }
func (f checkResult) passed() bool { return !f.failed() && f.err == nil && f.unknown == nil }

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

	e.offerFeatures(nil)
	for _, check := range g.checks {
		switch holds, assumed, err := e.runCheck(check.expression); {
		case errors.Is(err, expr.ErrUnknown):
			result.unknown = cmp.Or(result.unknown, err)
		case err != nil:
			result.err = cmp.Or(result.err, fmt.Errorf("check %s: %w", check.name, err))
		case !holds:
			// A closure's reason is recorded only once, so it waits for the devices' names.
			findings, err := check.expression.Explain(&e.input, assumed)
			if err != nil {
				result.unknown = cmp.Or(result.unknown, err)
				continue
			}
			result.addFailedCheck(check.name, findings)
			result.hardwareFailed = result.hardwareFailed || check.expression.ReadsDevices()
		}
	}
	return result
}

// runCheck runs one check, and says what it had to assume. A NIC that a pod holds is in use and not lost, so a check
// fails only if it would also fail with that NIC as it was.
func (e *Evaluation) runCheck(program *expr.Program) (holds bool, assumed baseline.Assumption, err error) {
	if unknown := e.checkInputs(program); unknown != nil {
		// A fault is known even if the scan failed. That there is none is not.
		if e.hardware.Machine != nil && !program.ReadsDeviceLists() && !program.ReadsFeatures() {
			if holds, err := program.Bool(&e.input); !holds && err == nil && len(e.hardware.Faults()) > 0 {
				return false, assumed, nil
			}
		}
		return false, assumed, unknown
	}
	if holds, err = program.Bool(&e.input); holds || !e.hasHandedOver(program) {
		return holds, assumed, err
	}
	holds, err = program.BoolAssuming(&e.input, beforeHandover)
	return holds, beforeHandover, err
}
