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
	p := newEvaluation(facts, rules, now)
	orphans := p.orphans()

	// Labels are settled first, since pools and gates select on them.
	publishers := p.claims(StageLabels)
	p.settle(slices.Concat(publishers, orphans), pb.Field_FIELD_LABEL)
	p.showSettledLabels(publishers)

	publishers = append(publishers, p.claims(StageResources)...)
	slices.SortStableFunc(publishers, func(a, b *Proposal) int { return a.Rule.Created.Compare(b.Rule.Created) })
	p.settle(slices.Concat(publishers, orphans), pb.Field_FIELD_ANNOTATION, pb.Field_FIELD_RESOURCE)

	gates := p.claims(StageTaints)
	p.settle(slices.Concat(gates, orphans), pb.Field_FIELD_TAINT)
	p.reportGates(gates, orphans)

	return p.conclude(slices.Concat(publishers, gates), orphans)
}

// conclude turns the settled claims into verdicts and the next record.
func (p *Evaluation) conclude(claims, orphans []*Proposal) *Decision {
	d := p.decision
	d.record = p.before
	d.record.Rules = make(map[string]ownership.Entry, len(p.before.Rules))
	for _, c := range slices.Concat(claims, orphans) {
		slices.SortFunc(c.entry.Keys, ownership.Key.Compare)
		if !c.entry.IsEmpty() {
			d.record.Rules[c.Rule.ID] = c.entry
		}
	}
	d.Verdicts = make([]Verdict, 0, len(claims))
	for _, c := range claims {
		if !c.Rule.DryRun && c.Selected && c.Rule.readsHardware && p.hardwareKnown() && p.Node.RecordErr == nil {
			d.record.Baseline = p.baseline
		}
		if before, after := p.before.Rules[c.Rule.ID], d.record.Rules[c.Rule.ID]; !before.Equal(after) {
			c.markChanging()
		}
		d.Verdicts = append(d.Verdicts, c.Verdict)
	}
	slices.SortFunc(d.Changes, func(a, b *pb.Change) int { return keyOf(a).Compare(keyOf(b)) })
	return d
}

func keyOf(change *pb.Change) ownership.Key {
	return ownership.Key{Field: change.GetField(), Name: change.GetKey()}
}
