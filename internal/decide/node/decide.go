// Package node says what a node should look like. It is pure: the same facts,
// rules and time give the same decision, and nothing here reaches a client, a
// clock, a log or a metric. Enforcing, dry run, plan and explain all come here.
//
// Each rule looks at the node by itself and makes a claim. Then settle weighs the
// claims against each other and against what others have set.
package node

import (
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Decision is what should become of one node.
type Decision struct {
	// Changes are sorted by field and key. They leave out the ownership record.
	Changes []*pb.Change
	// Verdicts has one for each rule that selects the node or owns something on it.
	Verdicts []Verdict
	// Missing is what the node has lost.
	Missing []*pb.Device
	// Unknown says why the hardware is not known. It is empty when it is.
	Unknown string
	// Memory belongs in the Facts of the next decision on this node.
	Memory Memory
	// WakeAt is when time alone could change the decision. It is zero for never.
	WakeAt time.Time

	node   *Node
	rules  *Rules
	record ownership.Record
}

// NeedsPatch reports whether the node needs a patch.
func (d *Decision) NeedsPatch() bool { return len(d.Changes) > 0 || !d.record.Equal(d.node.Record) }

// Decide runs label rules, then pools, then gates.
func Decide(facts Facts, rules *Rules, now time.Time) *Decision {
	e := newEvaluation(facts, rules, now)
	placeholders := e.placeholderProposals()

	// Labels are settled first, since pools and gates select on them.
	publishers := e.evaluateStage(StageLabels)
	e.resolve(slices.Concat(publishers, placeholders), pb.Field_FIELD_LABEL)
	e.exposeResolvedLabels(publishers)

	publishers = append(publishers, e.evaluateStage(StageResources)...)
	slices.SortStableFunc(publishers, func(a, b *Proposal) int { return a.Rule.Created.Compare(b.Rule.Created) })
	e.resolve(slices.Concat(publishers, placeholders), pb.Field_FIELD_ANNOTATION, pb.Field_FIELD_RESOURCE)

	gates := e.evaluateStage(StageTaints)
	e.resolve(slices.Concat(gates, placeholders), pb.Field_FIELD_TAINT)
	e.fillGateVerdicts(gates, placeholders)

	return e.finish(slices.Concat(publishers, gates), placeholders)
}

// finish turns the settled claims into verdicts and the next record.
func (e *Evaluation) finish(proposals, placeholders []*Proposal) *Decision {
	d := e.decision
	d.record = e.before
	d.record.Rules = make(map[string]ownership.Entry, len(e.before.Rules))
	for _, p := range slices.Concat(proposals, placeholders) {
		slices.SortFunc(p.entry.Keys, ownership.Key.Compare)
		if !p.entry.IsEmpty() {
			d.record.Rules[p.Rule.ID] = p.entry
		}
	}
	d.Verdicts = make([]Verdict, 0, len(proposals))
	for _, p := range proposals {
		if !p.Rule.DryRun && p.Selected && p.Rule.readsHardware && e.hardwareKnown() && e.Node.RecordErr == nil {
			d.record.Baseline = e.baseline
		}
		if before, after := e.before.Rules[p.Rule.ID], d.record.Rules[p.Rule.ID]; !before.Equal(after) {
			p.markChanging()
		}
		d.Verdicts = append(d.Verdicts, p.Verdict)
	}
	slices.SortFunc(d.Changes, func(a, b *pb.Change) int { return keyOf(a).Compare(keyOf(b)) })
	return d
}

func keyOf(change *pb.Change) ownership.Key {
	return ownership.Key{Field: change.GetField(), Name: change.GetKey()}
}
