package node

import (
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// ReportTTL is how long a report stays valid after the probe last confirmed it.
const ReportTTL = 5 * time.Minute

// Facts is everything about one node that a decision may use. The values that it points to are shared and must not be
// modified.
type Facts struct {
	Node *Node
	// Joined is when the planner saw the Node being created. It is zero if the Node existed when the planner started.
	Joined time.Time
	// ConditionsBeforeBoot are the Node's conditions from just before the planner saw its boot id change.
	ConditionsBeforeBoot []*pb.NodeCondition

	// Machine is the probe's last report, or nil. ReportedAt is when the probe last confirmed it.
	Machine    *machine.Machine
	ReportedAt time.Time
	// Observed is what this planner has seen of the machine, as Observe returns it. It may be ahead of the record.
	Observed ownership.Hardware
	// BeforeAcceptance is the baseline that an acceptance has ended. It is kept until a report says which devices cannot be
	// seen, because what it has on those still stands.
	BeforeAcceptance baseline.Baseline
	// StaleUntil is when the planner last saw the machine change in a way that its report may not show yet, as when the
	// Node passed to another machine. Nothing is remembered from a report that has not been confirmed since.
	StaleUntil time.Time
	// SharesMachineID is set if another Node has the same machineID, which then says nothing about the machine.
	SharesMachineID bool
	// EarlierGates has the gates' state, by rule ID, from a deleted Node of the same name and machine.
	EarlierGates map[string]ownership.Gate

	// NodeFeatures are the NodeFeature objects that name the node, sorted by namespace and name.
	NodeFeatures      []*pb.FeatureSource
	FeatureNamespaces FeatureNamespaces

	Adapters   AdapterFacts
	ENIAnswers []ENIAnswer

	Memory Memory
	// SkipWaits makes the decision as if every wait, such as failAfter and recoverAfter, had elapsed. Previews set it.
	SkipWaits bool
	// Paces is nil if every expression is to be run, however long that takes.
	Paces *Paces

	// onlyCloses puts off every enforcing rule, except a gate that fails for a reason other than the node's labels.
	onlyCloses bool
	// held lists the gates that must stay open because Admit got no slot for them.
	held []*Rule
	// mayRemove is Limits.MayRemove. If it is nil, every removal is allowed.
	mayRemove func(*Rule) Permission
	// progress is Limits.Progress.
	progress func(*Rule) Progress
}

// Memory is what one decision passes to the next on the same node. It is not stored, which is
// safe because losing it in a restart can only make a wait longer, or make more changes count as removals.
type Memory struct {
	// gateTimers is keyed by rule UID, and repairs by resource name.
	gateTimers map[string]gateTimer
	repairs    map[string]repairHistory
	// unbound has the time at which each published NIC was first seen with no driver, by PCI address.
	unbound map[string]time.Time
	// sources is keyed by the ID of a rule that reads `features`.
	sources map[string]sourceMemory
	// rules are those of the last decision. pendingEdits has the IDs of those whose latest edit had not taken effect.
	rules        *Rules
	pendingEdits []string
	// upToDate has, for each of those IDs, the keys on which the edit had taken effect even so.
	upToDate map[string][]ownership.Key
}

// WhyUnknown explains why the node's hardware is not known. It returns "" if the report says which devices there are,
// even if some of them could not be read.
func (f *Facts) WhyUnknown(now time.Time) string {
	if why := f.whyNoReport(now); why != "" {
		return why
	}
	if !f.Machine.ListsTheBus() {
		return "the probe's scan was incomplete"
	}
	return ""
}

func (f *Facts) whyNoReport(now time.Time) string {
	boot := f.Node.GetSystem().GetBootId()
	switch {
	case f.Machine == nil:
		return "the probe has not reported"
	case now.Sub(f.ReportedAt) >= ReportTTL:
		return "the probe has been silent for 5 minutes"
	case boot != "" && f.Machine.BootID != "" && boot != f.Machine.BootID:
		return "the report and the Node are from different boots"
	default:
		return ""
	}
}
