package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// findings is how a node does against a gate's conditions and checks.
// A failure beats an error, which beats an unknown.
type findings struct {
	failures []string
	// hardwareFailed is set when one of the failures is a check on hardware.
	hardwareFailed bool
	err            error
	unknown        bool
	lacksCondition bool
}

func (f findings) failed() bool { return len(f.failures) > 0 }
func (f findings) passed() bool { return !f.failed() && f.err == nil && !f.unknown }

func (g *gate) examine(p *Evaluation, state ownership.Gate) findings {
	var found findings
	for _, required := range g.conditions {
		condition := p.Node.condition(required.Type)
		status := string(cmp.Or(required.DefaultStatus, corev1.ConditionUnknown))
		if condition == nil {
			found.lacksCondition = true
		} else {
			status = condition.GetStatus()
		}
		switch {
		case condition != nil && g.mode == v1alpha1.PerBoot && !p.reportedSinceBoot(condition, state.Reboot):
			found.failures = append(found.failures, fmt.Sprintf("condition %s has not been reported since the node booted", required.Type))
		case status == string(required.RequiredStatus):
		case condition == nil:
			found.failures = append(found.failures, fmt.Sprintf("condition %s is not reported", required.Type))
		default:
			found.failures = append(found.failures, fmt.Sprintf("condition %s is %s", required.Type, status))
		}
	}
	if g.anyOf && len(found.failures) < len(g.conditions) {
		found.failures = nil
	}

	for _, check := range g.checks {
		if !p.canRun(check.expression) {
			found.unknown = true
			continue
		}
		switch holds, err := check.expression.Bool(&p.input); {
		case err != nil:
			found.err = cmp.Or(found.err, fmt.Errorf("check %s: %w", check.name, err))
		case !holds:
			found.failures = append(found.failures, "check "+check.name+" failed")
			found.hardwareFailed = found.hardwareFailed || check.expression.ReadsHardware()
		}
	}
	return found
}

// reportedSinceBoot goes by the probe's boot time where there is one. A Node has
// none, so otherwise a condition must be newer than it was when the reboot was seen.
func (p *Evaluation) reportedSinceBoot(condition *pb.NodeCondition, reboot *ownership.Reboot) bool {
	reported := condition.GetReported().AsTime()
	if m := p.Machine; m != nil && m.BootID != "" && m.BootID == p.Node.GetSystem().GetBootId() && !m.BootTime.IsZero() {
		return !reported.Before(m.BootTime.Truncate(time.Second))
	}
	return reboot == nil || reported.After(reboot.StaleUntil)
}

// noteReboot marks how far the gate's conditions had got before the node booted.
func (g *gate) noteReboot(p *Evaluation) *ownership.Reboot {
	conditions := p.ConditionsBeforeBoot
	if conditions == nil {
		conditions = p.Node.GetConditions()
	}
	reboot := &ownership.Reboot{StaleUntil: time.Unix(0, 0).UTC()}
	for _, required := range g.conditions {
		if reported := findCondition(conditions, required.Type).GetReported().AsTime(); reported.After(reboot.StaleUntil) {
			reboot.StaleUntil = reported
		}
	}
	return reboot
}

// These bound a reason, which is stored on the node.
const (
	maxFailuresNamed = 4
	maxSuspectsNamed = 8
)

// why names what failed and, where that was a check on hardware, the devices that look wrong.
func (p *Evaluation) why(found findings) string {
	reason := joinSome(found.failures, maxFailuresNamed, "; ")
	if !found.hardwareFailed {
		return reason
	}
	if suspects := p.suspects(); len(suspects) > 0 {
		reason += " (" + joinSome(suspects, maxSuspectsNamed, ", ") + ")"
	}
	return reason
}

func (p *Evaluation) suspects() []string {
	var suspects []string
	for _, device := range p.Machine.Devices {
		switch {
		case !machine.Responds(device):
			suspects = append(suspects, device.GetPciAddress()+" is not responding")
		case machine.IsPhysicalGPU(device) && device.GetDriver() == "":
			suspects = append(suspects, device.GetPciAddress()+" has no driver")
		}
	}
	for _, device := range p.decision.Missing {
		if device.GetPciAddress() == "" {
			suspects = append(suspects, fmt.Sprintf("a %.9s device has vanished", machine.Model(device)))
		}
	}
	// Ports come last, since healthy machines have spare ones down.
	for _, device := range p.Machine.Devices {
		for _, port := range device.GetNic().GetRdmaPorts() {
			if !port.GetActive() && device.GetPhysfn() == "" {
				suspects = append(suspects, fmt.Sprintf("%s (%.32s port %d) is not active", device.GetPciAddress(), port.GetDevice(), port.GetPort()))
			}
		}
	}
	return suspects
}

func joinSome(items []string, most int, separator string) string {
	if len(items) > most {
		items = append(slices.Clone(items[:most]), fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}
