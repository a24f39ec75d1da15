package node

import (
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// reportedSinceBoot goes by the probe's boot time where there is one. A Node has
// none, so otherwise a condition must be newer than it was when the reboot was seen.
func (e *Evaluation) reportedSinceBoot(condition *pb.NodeCondition, reboot *ownership.Reboot) bool {
	reported := condition.GetReported().AsTime()
	if m := e.Machine; m != nil && m.BootID != "" && m.BootID == e.Node.GetSystem().GetBootId() && !m.BootTime.IsZero() {
		return !reported.Before(m.BootTime.Truncate(time.Second))
	}
	return reboot == nil || reported.After(reboot.StaleUntil)
}

// recordReboot marks how far the gate's conditions had got before the node booted.
func (g *gate) recordReboot(e *Evaluation) *ownership.Reboot {
	conditions := e.ConditionsBeforeBoot
	if conditions == nil {
		conditions = e.Node.GetConditions()
	}
	reboot := &ownership.Reboot{StaleUntil: time.Unix(0, 0).UTC()}
	for _, required := range g.conditions {
		if reported := findCondition(conditions, required.Type).GetReported().AsTime(); reported.After(reboot.StaleUntil) {
			reboot.StaleUntil = reported
		}
	}
	return reboot
}
