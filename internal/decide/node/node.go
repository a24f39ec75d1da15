package node

import (
	"fmt"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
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
func (n *Node) Accepted() ownership.Acceptance {
	return ownership.Acceptance(n.GetAnnotations()[ownership.AcceptedAnnotation])
}

// Shortfall returns how many devices a pool publishes on the node, and the pool's count. Both are zero unless the rule
// is a pool that is in force here and publishes too few.
func (n *Node) Shortfall(rule *Rule) (published, wanted int) {
	logic, isPool := rule.logic.(*pool)
	if !isPool || logic.count == 0 || rule.DryRun || rule.Err != nil || n.RecordErr != nil {
		return 0, 0
	}
	if published = len(n.Record.Rules[rule.ID].Devices); published >= logic.count || !rule.Selects(n.GetLabels()) {
		return 0, 0
	}
	return published, logic.count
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

// Variable returns the value of the CEL variable `node`, with the given labels. Annotations and conditions that
// nodemuster wrote are left out.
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
		if n.Record.OwnsCondition(condition) {
			continue
		}
		variable.Conditions = append(variable.Conditions,
			&pb.NodeVariable_Condition{Type: condition.GetType(), Status: condition.GetStatus(), Reason: condition.GetReason()})
	}
	return variable
}
