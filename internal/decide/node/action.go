package node

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Action returns the patches that carry a decision out, or nil if there are none.
func (d *Decision) Action() *pb.NodeAction {
	if !d.NeedsPatch() {
		return nil
	}
	return &pb.NodeAction{
		Name: d.node.GetName(), Uid: d.node.GetUid(), ResourceVersion: d.node.GetResourceVersion(), Taints: d.node.GetTaints(),
		Facts:             d.preconditions(),
		ReliesOnWholeNode: slices.ContainsFunc(d.Verdicts, func(v Verdict) bool { return v.Rule.readsNode && !v.Rule.DryRun }),
		Steps:             d.steps(),
	}
}

var recordKey = ownership.Key{Field: pb.Field_FIELD_ANNOTATION, Name: ownership.RecordAnnotation}

// steps splits the changes into patches. One patch is enough unless a resource or a condition changes: those are
// patched through the status subresource, which ignores taints. The order is then to add taints, to publish everything
// else, and to remove taints. So pods never see a half-published node, and no repairer is sent to a node that is open.
//
// Each patch carries the record that is true once that patch has been applied, in case the later ones fail.
func (d *Decision) steps() []*pb.Step {
	var steps []*pb.Step
	written := d.valueOf(recordKey)
	add := func(changes []*pb.Change, next ownership.Record) {
		step := &pb.Step{Changes: slices.Clone(changes)}
		if text := next.Text(); !d.keepsRecord && !ptr.Equal(written, text) {
			step.Changes = append(step.Changes, &pb.Change{Field: recordKey.Field, Key: recordKey.Name, From: written, To: text})
			written = text
		}
		steps = append(steps, step)
	}
	if !slices.ContainsFunc(d.Changes, func(change *pb.Change) bool { return ownership.IsInStatus(change.GetField()) }) {
		add(d.Changes, d.record)
		return steps
	}

	var closing, publishing, opening []*pb.Change
	for _, change := range d.Changes {
		switch {
		case change.GetField() != pb.Field_FIELD_TAINT:
			publishing = append(publishing, change)
		case change.To != nil:
			closing = append(closing, change)
		default:
			opening = append(opening, change)
		}
	}
	published := d.beforeOpening(opening)
	if len(closing) > 0 {
		add(closing, d.beforePublishing(published))
	}
	add(publishing, published)
	if len(opening) > 0 {
		add(opening, d.record)
	}
	return steps
}

// beforeOpening returns the record to write before the taints are removed. It is the final record, except that the
// gates which are about to open keep their earlier entries.
func (d *Decision) beforeOpening(opening []*pb.Change) ownership.Record {
	if len(opening) == 0 {
		return d.record
	}
	opens := func(key ownership.Key) bool {
		return slices.ContainsFunc(opening, func(change *pb.Change) bool { return keyOf(change) == key })
	}
	interim, before := d.record, d.before
	interim.Rules, interim.History = maps.Clone(d.record.Rules), before.History
	for id, final := range d.record.Rules {
		// A gate's state must change in the same patch as its taint. LastMatch is written now, because the publishing
		// patch may remove the labels that it saves, and so is the condition, which that patch sets.
		// The taint that goes may also be one from before an edit.
		opensEarlier := len(final.Keys) == 0 && slices.ContainsFunc(before.Rules[id].Keys, opens)
		if rule := d.rules.Get(id); rule != nil && (opensEarlier || slices.ContainsFunc(rule.keys, opens)) {
			delete(interim.Rules, id)
			if earlier, had := before.Rules[id]; had || final.Gate.LastMatch != nil || final.Condition != "" {
				earlier.Gate.UID = cmp.Or(earlier.Gate.UID, final.Gate.UID) // A gate that had no entry has no UID yet.
				earlier.Gate.LastMatch, earlier.Condition = final.Gate.LastMatch, final.Condition
				interim.Rules[id] = earlier
			}
		}
	}
	// A taint may also be removed because its rule was deleted, or no longer declares it. The rule must keep owning it
	// until the last patch. Otherwise, if that patch failed, the taint would stay on the node with no owner.
	for id, earlier := range before.Rules {
		entry, kept := interim.Rules[id]
		if !kept {
			entry.Gate = earlier.Gate
		}
		for _, key := range earlier.Keys {
			if opens(key) && !slices.Contains(entry.Keys, key) {
				entry.Keys = append(slices.Clone(entry.Keys), key)
				interim.Rules[id] = entry
			}
		}
	}
	return interim
}

// beforePublishing returns the record to write when taints are added. The gates have their entries from published, and
// the label rules and pools keep their earlier ones. A condition that is about to go keeps its owner until it has gone.
func (d *Decision) beforePublishing(published ownership.Record) ownership.Record {
	isGate := func(id string) bool { return stageOf(ownership.KindOf(id)) >= StageTaints }
	interim := published
	interim.Rules = maps.Clone(published.Rules)
	maps.DeleteFunc(interim.Rules, func(id string, _ ownership.Entry) bool { return !isGate(id) })
	for id, earlier := range d.node.Record.Rules {
		if entry := interim.Rules[id]; !isGate(id) {
			interim.Rules[id] = earlier
		} else if earlier.Condition != "" {
			entry.Condition = earlier.Condition
			interim.Rules[id] = entry
		}
	}
	return interim
}
