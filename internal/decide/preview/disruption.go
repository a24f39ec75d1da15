package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// outcome is the decision on one node, with what is needed to tell which of its changes are disruptive.
type outcome struct {
	*node.Decision

	node  *node.Node
	rules *node.Rules
	// anyway are the changes that the node would get without the unsaved policies. Only a comparison knows them.
	anyway []*pb.Change
}

// isRemoval reports whether a change is a removal. The decision says which rules are due one under maxRemovals. That
// limit does not apply to a rule that is deleted, or to a value that is taken over from someone else, but either can be
// as much of a mistake.
func (o outcome) isRemoval(change *pb.Change) bool {
	if !takesAway(change) {
		return slices.Contains(o.NICs.Removals, change)
	}
	isDue := func(id string) bool {
		return slices.ContainsFunc(o.Verdicts, func(v node.Verdict) bool { return v.Removal.Due && v.Rule.ID == id })
	}
	owners := o.owners(ownership.Key{Field: change.GetField(), Name: change.GetKey()})
	if len(owners) == 0 {
		return change.GetField() != pb.Field_FIELD_TAINT
	}
	return isDue(change.GetRule()) || slices.ContainsFunc(owners, func(id string) bool { return o.rules.Get(id) == nil || isDue(id) })
}

// owners returns the rules whose entries in the node's record list a key. Only a taint can have more than one.
func (o outcome) owners(key ownership.Key) (ids []string) {
	for id, entry := range o.node.Record.Rules {
		if slices.Contains(entry.Keys, key) {
			ids = append(ids, id)
		}
	}
	return ids
}

// takesAway reports whether a change removes a key, replaces a label's value or lowers a resource.
func takesAway(change *pb.Change) bool {
	switch field := change.GetField(); {
	case change.From == nil || field == pb.Field_FIELD_CONDITION:
		return false
	case change.To != nil && field == pb.Field_FIELD_RESOURCE:
		// What cannot be read counts as none.
		from, _ := resource.ParseQuantity(change.GetFrom())
		to, _ := resource.ParseQuantity(change.GetTo())
		return to.Cmp(from) < 0
	default:
		return change.To == nil || field == pb.Field_FIELD_LABEL
	}
}

// isNewTaint reports whether a change taints a node that is in service. NoExecute counts on any node, because a node
// that takes no new pods may still be running some.
func (o outcome) isNewTaint(change *pb.Change) bool {
	return addsTaint(change) && (effectOf(change.GetKey()) == corev1.TaintEffectNoExecute || o.inService())
}

// inService reports whether the node can take pods. Other parties' taints are not considered, since most of those only
// reserve a node for certain pods.
func (o outcome) inService() bool {
	notReady := func(c *pb.NodeCondition) bool {
		return c.GetType() == string(corev1.NodeReady) && c.GetStatus() != string(corev1.ConditionTrue)
	}
	aboutToClose := func(change *pb.Change) bool {
		return addsTaint(change) && effectOf(change.GetKey()) != corev1.TaintEffectPreferNoSchedule
	}
	staysClosed := func(taint *pb.Taint) bool {
		key := ownership.Key{Field: pb.Field_FIELD_TAINT, Name: ownership.TaintID(taint.GetKey(), taint.GetEffect())}
		lifts := func(c *pb.Change) bool { return c.GetField() == key.Field && c.GetKey() == key.Name && c.To == nil }
		return effectOf(key.Name) != corev1.TaintEffectPreferNoSchedule && len(o.owners(key)) > 0 && !slices.ContainsFunc(o.anyway, lifts)
	}
	return !o.node.GetUnschedulable() && !slices.ContainsFunc(o.node.GetConditions(), notReady) &&
		!slices.ContainsFunc(o.anyway, aboutToClose) && !slices.ContainsFunc(o.node.GetTaints(), staysClosed)
}

func addsTaint(change *pb.Change) bool {
	return change.GetField() == pb.Field_FIELD_TAINT && change.From == nil
}

func effectOf(taintID string) corev1.TaintEffect {
	_, effect := ownership.SplitTaintID(taintID)
	return corev1.TaintEffect(effect)
}

// isUnknown reports whether a rule cannot decide on the node, or could decide otherwise once its hardware is known.
func (o outcome) isUnknown(verdict node.Verdict) bool {
	return verdict.State == node.Unknown || o.Hardware.Unknown != "" && verdict.Rule.ReadsHardware() && verdict.Rule.Err == nil
}
