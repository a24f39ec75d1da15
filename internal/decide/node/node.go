package node

import (
	"fmt"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Node is a pruned Node with its record read.
type Node struct {
	*pb.Node

	Record ownership.Record
	// RecordErr is set when the record cannot be read. Nothing is then written to the node.
	RecordErr error

	// overwritten has the pools' annotations that someone else has changed, as we wrote them, by digest.
	overwritten map[string]string
}

// NewNode reads a node's record. An earlier version of the node, if given, may spare the work,
// and supplies the text of any pool's annotation that has since been overwritten.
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
			read.RecordErr = fmt.Errorf("nothing is written until the annotation %s is restored or removed: %w", ownership.RecordAnnotation, err)
		}
	}
	if earlier != nil {
		read.saveOverwrittenAnnotations(earlier)
	}
	return read
}

// Accepted changes whenever an operator accepts the node's hardware as it is.
func (n *Node) Accepted() string { return n.GetAnnotations()[ownership.AcceptedAnnotation] }

// ValidRecord is the record less what a new Node, or an accept, has made void.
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
			entry.Gate = ownership.Gate{}
		} else if entry.Gate.Closed != nil {
			closure := *entry.Gate.Closed
			closure.Presence = machine.Presence{}
			entry.Gate.Closed = &closure
		}
		valid.Rules[id] = entry
	}
	return valid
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

// Variable returns the `node` of an expression, showing the given labels.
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
