package node

import (
	"fmt"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Node is the fields of a Kubernetes Node that decisions use, together with its parsed record.
type Node struct {
	*pb.Node

	Record ownership.Record
	// RecordErr is set when the record cannot be read. Nothing is then written to the node, except the taint of a
	// gate that it fails.
	RecordErr error
	// HasGateTaint is set if the node has a taint that the record lists, even under a gate that is absent or frozen.
	HasGateTaint bool

	// overwritten holds the text that we wrote for each pool annotation that someone else has since changed. It is
	// keyed by the text's digest.
	overwritten map[string]string
	// slotTaints are the taints that count against a gate's maxUnavailable. They are remembered if the record is lost.
	slotTaints []ownership.Key
}

// NewNode parses a node's record. The previous version of the node may be passed as earlier. Its parsed record is
// reused if the text is the same, and it supplies the text of any pool annotation that has since been overwritten.
func NewNode(node *pb.Node, earlier *Node) *Node {
	read := &Node{Node: node}
	text, found := node.GetAnnotations()[ownership.RecordAnnotation]
	switch {
	case !found:
	case earlier != nil && text != "" && text == earlier.GetAnnotations()[ownership.RecordAnnotation]:
		read.Record, read.RecordErr = earlier.Record, earlier.RecordErr
	default:
		var err error
		if read.Record, err = ownership.ParseRecord(text); err != nil {
			read.RecordErr = fmt.Errorf("the node can be closed, and nothing else is written, until the annotation %s is restored or removed: %w", ownership.RecordAnnotation, err)
		}
	}
	if earlier != nil {
		read.saveOverwrittenAnnotations(earlier)
	}
	read.saveSlotTaints(earlier)
	read.HasGateTaint = slices.ContainsFunc(node.GetTaints(), read.recordsTaint)
	return read
}

func (n *Node) recordsTaint(taint *pb.Taint) bool {
	key := ownership.Key{Field: pb.Field_FIELD_TAINT, Name: ownership.TaintID(taint.GetKey(), taint.GetEffect())}
	for _, entry := range n.Record.Rules {
		if slices.Contains(entry.Keys, key) {
			return true
		}
	}
	return false
}

// Accepted returns a value that changes each time an operator runs `muster accept` on the node.
func (n *Node) Accepted() string { return n.GetAnnotations()[ownership.AcceptedAnnotation] }

// ValidRecord returns the record without the parts that no longer apply. If the record was written on a Node with
// another UID, as after a restore from backup, the baseline and all gate state but slots are dropped. If an operator has accepted
// the hardware since it was written, the baseline and the hardware that the gates remember are dropped. Pools keep
// their devices in both cases.
func (n *Node) ValidRecord() ownership.Record {
	valid := n.Record
	restored, accepted := valid.Node != n.GetUid(), valid.Accepted != n.Accepted()
	valid.Version, valid.Node, valid.Accepted = ownership.RecordVersion, n.GetUid(), n.Accepted()
	if !restored && !accepted {
		return valid
	}
	valid.Baseline, valid.Rules = nil, map[string]ownership.Entry{}
	for id, entry := range n.Record.Rules {
		entry.Gate.LastMatch = nil
		if restored {
			entry.Gate = n.restoredGate(entry)
		} else if entry.Gate.Closed != nil {
			closure := *entry.Gate.Closed
			closure.Presence = machine.Presence{}
			entry.Gate.Closed = &closure
		}
		valid.Rules[id] = entry
	}
	return valid
}

// restoredGate returns what is left of a gate's state on a restored Node. That is only the slot of a node which still has
// its taint, because the gate would otherwise close as many nodes again.
func (n *Node) restoredGate(entry ownership.Entry) ownership.Gate {
	present := func(taint ownership.Key) bool { _, found := taint.ValueOn(n.Node); return found }
	if !entry.Gate.Disrupted() || !slices.ContainsFunc(entry.Keys, present) {
		return ownership.Gate{}
	}
	return ownership.Gate{UID: entry.Gate.UID, Closed: &ownership.Closure{Since: entry.Gate.Closed.Since, Reason: entry.Gate.Closed.Reason, HoldsSlot: true}}
}

func (n *Node) condition(name string) *pb.NodeCondition {
	return findCondition(n.GetConditions(), name)
}

func findCondition(conditions []*pb.NodeCondition, name string) *pb.NodeCondition {
	for _, condition := range conditions {
		if condition.GetType() == name {
			return condition
		}
	}
	return nil
}

// Variable returns the value of the CEL variable `node`, with the given labels. Annotations that nodemuster wrote are
// left out.
func (n *Node) Variable(labels map[string]string) *pb.NodeVariable {
	system := n.GetSystem()
	variable := &pb.NodeVariable{
		Name: n.GetName(), Labels: labels, Annotations: map[string]string{}, Provider: ownership.Provider(n.GetProviderId()),
		OperatingSystem: system.GetOperatingSystem(), OsImage: system.GetOsImage(), KernelVersion: system.GetKernelVersion(),
		Architecture: system.GetArchitecture(), KubeletVersion: system.GetKubeletVersion(),
		ContainerRuntimeVersion: system.GetContainerRuntimeVersion(),
	}
	for key, value := range n.GetAnnotations() {
		if !ownership.IsBookkeeping(key) {
			variable.Annotations[key] = value
		}
	}
	for _, entry := range n.Record.Rules {
		for _, key := range entry.Keys {
			if key.Field == pb.Field_FIELD_ANNOTATION && entry.StillOurs(key, n.Node) {
				delete(variable.Annotations, key.Name)
			}
		}
	}
	for _, condition := range n.GetConditions() {
		variable.Conditions = append(variable.Conditions,
			&pb.NodeVariable_Condition{Type: condition.GetType(), Status: condition.GetStatus(), Reason: condition.GetReason()})
	}
	return variable
}
