package node

import (
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// ReportTTL is how long a probe's last word stands.
const ReportTTL = 5 * time.Minute

// Facts is all that a decision on one node may rely on. Nothing that it points to is ever changed.
type Facts struct {
	Node *Node
	// Joined is when the planner saw the Node appear. It is zero for one that was there first.
	Joined time.Time
	// ConditionsBeforeBoot is the node's conditions as they stood when the planner saw its boot id change.
	ConditionsBeforeBoot []*pb.NodeCondition

	// Machine is the last report, or nil. Heard is when the probe last vouched for it.
	Machine    *machine.Machine
	ReportedAt time.Time
	// ObservedBaseline is the baseline as far as the planner has seen it, which may be ahead of the record.
	ObservedBaseline machine.Counts

	Memory Memory
	// SkipWaits decides as if failAfter and recoverAfter had run out, for previews.
	SkipWaits bool

	// held has the gates that Admit denied a slot.
	held []*Rule
}

// Memory is what one decision tells the next. Losing it, as a restart does, only ever makes a wait longer.
type Memory struct {
	// gateTimers is keyed by rule UID, and repairs by resource name.
	gateTimers map[string]gateTimer
	repairs    map[string]repairHistory
	// unbound has the time at which each published NIC was first seen with no driver, by PCI address.
	unbound map[string]time.Time
}

// WhyUnknown says why the report cannot be relied on, or is empty when it can.
func (f *Facts) WhyUnknown(now time.Time) string {
	boot := f.Node.GetSystem().GetBootId()
	switch {
	case f.Machine == nil:
		return "the probe has not reported"
	case now.Sub(f.ReportedAt) >= ReportTTL:
		return "the probe has been silent for 5 minutes"
	case boot != "" && f.Machine.BootID != "" && boot != f.Machine.BootID:
		return "the report and the Node are from different boots"
	case !f.Machine.Complete:
		return "the probe's scan was incomplete"
	default:
		return ""
	}
}

// Baseline is the most of each model that the node has had since it was last accepted.
func (f *Facts) Baseline() machine.Counts {
	return f.Node.ValidRecord().Baseline.Max(f.ObservedBaseline)
}
