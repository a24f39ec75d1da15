// Package node decides which labels, annotations, extended resources and taints a node should have. It is pure: the
// same facts, rules and time give the same decision, and nothing here uses a client, a clock, a log or a metric.
// Enforcement, dry runs, `muster plan` and `muster explain` all use it.
//
// There are four kinds of rule. A LabelRule sets labels and annotations. A DevicePool, or "pool", publishes devices as
// a resource and an annotation. A ReadinessRule, or "gate", closes a node by tainting it and opens it by removing the
// taint. A NICPolicy creates virtual functions or attaches ENIs, and may taint the node meanwhile. The "record" is the
// annotation in which nodemuster notes what each rule owns on the node.
//
// Each rule evaluates the node on its own and makes a Proposal. The proposals are then resolved against each other and
// against the keys that others have set, which gives the Decision.
package node

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Decision is the changes that one node needs, and each rule's verdict on it.
type Decision struct {
	// Changes are sorted by field and key. They leave out the ownership record.
	Changes []*pb.Change
	// HeldRemovals are the changes that maxRemovals holds back.
	HeldRemovals []*pb.Change
	// NICs is what must be done to the node's devices.
	NICs NICWork
	// AwaitsCount is set when a removal is left out only because the fleet is still being counted.
	AwaitsCount bool
	// Deferred says in which tiers a rule was deferred, and Recalled in which a result came from the Pace's Known.
	Deferred, Recalled [TierCount]bool
	// Verdicts has an entry for each rule that selects the node or owns something on it. Those of absent rules come last,
	// and are there only if the rule is due a removal.
	Verdicts []Verdict
	// Hardware is what the decision took the node's hardware to be.
	Hardware Hardware
	// Memory must be passed in the Facts of the next decision on this node.
	Memory Memory
	// WakeAt is when to decide again even if no fact changes, because a wait or a report expires. It is zero if there
	// is no such time.
	WakeAt time.Time

	node  *Node
	rules *Rules
	// before is the valid part of the node's record, and record is the one to write.
	before, record ownership.Record
	// keepsRecord is set when the record cannot be written, so that only taints may change.
	keepsRecord bool
}

// NeedsPatch reports whether the node needs a patch.
func (d *Decision) NeedsPatch() bool { return len(d.Changes) > 0 || !d.record.Equal(d.node.Record) }

// Decide evaluates label rules, NICPolicies, pools and gates in that order, and resolves their proposals. It ignores maxUnavailable and
// maxRemovals, which Admit applies.
func Decide(facts Facts, rules *Rules, now time.Time) *Decision {
	d := decide(facts, rules, now)
	if !d.IsPartial() || !d.ClosesAGate() {
		return d
	}
	// A closing does not wait for the deferred rules, but nothing else may go with it, and it must not rest on a label
	// that one of them has yet to set.
	facts.onlyCloses = true
	closing := decide(facts, rules, now)
	closing.Deferred, closing.Recalled = d.Deferred, d.Recalled
	return closing
}

// ClosesAGate reports whether the patch adds a gate's taint.
func (d *Decision) ClosesAGate() bool {
	return slices.ContainsFunc(d.Verdicts, func(verdict Verdict) bool { return verdict.Gate.AddsTaint && !verdict.Rule.DryRun })
}

func decide(facts Facts, rules *Rules, now time.Time) *Decision {
	e := newEvaluation(facts, rules, now)
	placeholders := e.placeholderProposals()

	// Labels are resolved first, because pools and gates select on them.
	publishers := e.evaluateStage(StageLabels)
	e.resolve(slices.Concat(publishers, placeholders), pb.Field_FIELD_LABEL)
	e.exposeResolvedLabels(publishers)

	// NICPolicies come before pools, which need to know which functions are meant to go.
	nicPolicies := e.evaluateStage(StageNICs)
	e.configureAdapters(nicPolicies)

	publishers = append(publishers, e.evaluateStage(StageResources)...)
	slices.SortStableFunc(publishers, func(a, b *Proposal) int { return a.Rule.Created.Compare(b.Rule.Created) })
	e.resolve(slices.Concat(publishers, placeholders), pb.Field_FIELD_ANNOTATION, pb.Field_FIELD_RESOURCE)

	// From here on a NICPolicy counts as a gate, because its taint and its slot work in the same way.
	gates := slices.Concat(e.evaluateStage(StageTaints), nicPolicies)
	e.resolve(slices.Concat(gates, placeholders), pb.Field_FIELD_TAINT)
	e.fillGateVerdicts(gates, placeholders)
	e.resolveConditions(gates, placeholders)

	return e.finish(slices.Concat(publishers, gates), placeholders)
}

// finish turns the resolved proposals into verdicts and the next record.
func (e *Evaluation) finish(proposals, placeholders []*Proposal) *Decision {
	d := e.decision
	d.record = e.before
	d.record.Rules = make(map[string]ownership.Entry, len(e.before.Rules))
	for _, p := range slices.Concat(proposals, placeholders) {
		slices.SortFunc(p.entry.Keys, ownership.Key.Compare)
		p.entry.SetAdopted(e.adopted)
		if !p.entry.IsEmpty() {
			d.record.Rules[p.Rule.ID] = p.entry
		}
	}
	d.Verdicts = make([]Verdict, 0, len(proposals))
	d.record.History = e.nextHistory(d.record.Rules)
	d.record.NICs = ownership.NICs{Adapters: e.adapters, ENIs: e.nextENIs()}
	e.recordHardware(proposals)
	for _, p := range proposals {
		before := e.before.Rules[p.Rule.ID]
		e.finishRemovalVerdict(p, before)
		if p.Matches = p.Matches || p.Selected && p.Removal.Unknown; !before.Equal(d.record.Rules[p.Rule.ID]) && e.Node.RecordErr == nil {
			p.markChanging()
		}
		d.Verdicts = append(d.Verdicts, p.Verdict)
	}
	for _, p := range placeholders {
		if p.Removal.Due {
			e.finishRemovalVerdict(p, e.before.Rules[p.Rule.ID])
			d.Verdicts = append(d.Verdicts, p.Verdict)
		}
	}
	if e.Node.RecordErr != nil || !e.recordFits() {
		d.changeOnlyTaints()
	}
	slices.SortFunc(d.Changes, byKey)
	slices.SortFunc(d.HeldRemovals, byKey)
	return d
}

// changeOnlyTaints is for a node whose record cannot be written. A node that fails must be closed even so, and a
// repair called off, but no other key may be set without a record of who owns it.
func (d *Decision) changeOnlyTaints() {
	d.record, d.keepsRecord, d.NICs.Adapters = d.node.Record, true, nil
	d.Changes = slices.DeleteFunc(d.Changes, func(change *pb.Change) bool {
		callsOffRepair := change.GetField() == pb.Field_FIELD_CONDITION && change.GetFrom() == string(corev1.ConditionFalse)
		return change.GetField() != pb.Field_FIELD_TAINT && !callsOffRepair
	})
	for i := range d.Verdicts {
		if verdict := &d.Verdicts[i]; verdict.Changing && !verdict.Rule.DryRun {
			verdict.escalate(Failed, ReasonRecordTooLarge, "the node's annotations leave no room for "+ownership.RecordAnnotation+", so only its taints change; remove some")
		}
	}
}

func keyOf(change *pb.Change) ownership.Key {
	return ownership.Key{Field: change.GetField(), Name: change.GetKey()}
}

func byKey(a, b *pb.Change) int { return keyOf(a).Compare(keyOf(b)) }
