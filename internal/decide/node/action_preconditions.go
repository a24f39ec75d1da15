package node

import (
	"maps"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// preconditions lists the values on the node that the decision depends on, besides the keys that it changes. If the
// Node has changed since the decision, the executor applies the patch only if these values are the same.
func (d *Decision) preconditions() []*pb.Fact {
	facts := []*pb.Fact{{Field: pb.Field_FIELD_BOOT_ID, Value: new(d.node.GetSystem().GetBootId())}}
	add := func(field pb.Field, name string) {
		facts = append(facts, &pb.Fact{Field: field, Key: name, Value: d.valueOf(ownership.Key{Field: field, Name: name})})
	}
	addUnchanged := func(keys []ownership.Key) {
		for _, key := range keys {
			if !slices.ContainsFunc(d.Changes, func(change *pb.Change) bool { return keyOf(change) == key }) {
				add(key.Field, key.Name)
			}
		}
	}
	add(recordKey.Field, recordKey.Name)
	add(pb.Field_FIELD_ANNOTATION, ownership.AcceptedAnnotation)
	for _, name := range d.rules.selectorKeys {
		add(pb.Field_FIELD_LABEL, name)
	}
	// A key may be leaving the record only because it is absent from the node. If someone has put it back since,
	// dropping it from the record would leave it on the node with no owner.
	for _, id := range slices.Sorted(maps.Keys(d.node.Record.Rules)) {
		if before := d.node.Record.Rules[id]; !before.Equal(d.record.Rules[id]) {
			addUnchanged(before.Keys)
		}
	}
	for _, verdict := range d.Verdicts {
		if verdict.Rule.DryRun {
			continue
		}
		// A rule may record a key that already has the right value. No change mentions that key, so it is listed here.
		if verdict.Changing || verdict.Rule.stage != StageLabels {
			addUnchanged(verdict.Rule.keys)
			addUnchanged(slices.DeleteFunc(slices.Clone(d.record.Rules[verdict.Rule.ID].Keys), func(key ownership.Key) bool {
				return slices.Contains(verdict.Rule.keys, key) || slices.Contains(d.before.Rules[verdict.Rule.ID].Keys, key)
			}))
		}
		logic, isGate := verdict.Rule.logic.(*gate)
		if !isGate {
			continue
		}
		add(pb.Field_FIELD_ANNOTATION, logic.overrideKey)
		for _, required := range logic.conditions {
			fact := &pb.Fact{Field: pb.Field_FIELD_CONDITION, Key: required.Type}
			if condition := d.node.condition(required.Type); condition != nil {
				fact.Value = new(condition.GetStatus())
			}
			facts = append(facts, fact)
		}
	}
	return facts
}

func (d *Decision) valueOf(key ownership.Key) *string {
	if value, present := key.ValueOn(d.node.Node); present {
		return &value
	}
	return nil
}
