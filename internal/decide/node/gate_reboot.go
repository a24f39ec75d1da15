package node

import (
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// reportedSinceBoot reports whether a condition was last reported during the node's current boot. It uses the probe's
// boot time if there is one. A Node has no boot time of its own, so otherwise the condition must be newer than those
// that the Node had when the reboot was noticed.
func (e *Evaluation) reportedSinceBoot(condition *pb.NodeCondition, reboot *ownership.Reboot) bool {
	reported := condition.GetReported().AsTime()
	if m := e.Machine; m != nil && m.BootID != "" && m.BootID == e.Node.GetSystem().GetBootId() && !m.BootTime.IsZero() {
		return !reported.Before(m.BootTime.Truncate(time.Second))
	}
	return reboot == nil || reported.After(reboot.StaleUntil)
}

// recordReboot returns the record of a reboot that has just been noticed. It holds the newest time at which any of the
// gate's conditions was reported before the reboot.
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
