package executor

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// nodeKey identifies one value on a Node, such as a label or a condition.
type nodeKey struct {
	field pb.Field
	key   string
}

func (p nodeKey) String() string {
	return fmt.Sprintf("%s %q", strings.ToLower(strings.TrimPrefix(p.field.String(), "FIELD_")), p.key)
}

// facts are values expected on a Node. Nil means absent.
type facts map[nodeKey]*string

// expectedFacts returns the values that the Node must have for the action to go on, once its first stepsDone steps are
// applied.
func expectedFacts(action *pb.NodeAction, stepsDone int) facts {
	expected := factsAfter(action.GetSteps()[:stepsDone]...)
	assume := func(at nodeKey, value *string) {
		if _, known := expected[at]; !known {
			expected[at] = value
		}
	}
	for _, step := range action.GetSteps()[stepsDone:] {
		for _, change := range step.GetChanges() {
			assume(nodeKey{change.GetField(), change.GetKey()}, change.From)
		}
	}
	for _, fact := range action.GetFacts() {
		assume(nodeKey{fact.GetField(), fact.GetKey()}, fact.Value)
	}
	return expected
}

// factsAfter returns the values that the steps leave on the Node.
func factsAfter(steps ...*pb.Step) facts {
	after := facts{}
	for _, step := range steps {
		for _, change := range step.GetChanges() {
			after[nodeKey{change.GetField(), change.GetKey()}] = change.To
		}
	}
	return after
}

// firstMismatch returns a key whose value on the Node is not as expected. Of several it returns the first by name, so
// that messages are stable.
func firstMismatch(node *corev1.Node, expected facts) (first nodeKey, found bool) {
	for at, value := range expected {
		if !ptr.Equal(valueAt(node, at), value) && (!found || at.String() < first.String()) {
			first, found = at, true
		}
	}
	return first, found
}

func valueAt(node *corev1.Node, at nodeKey) *string {
	switch at.field {
	case pb.Field_FIELD_LABEL:
		if value, ok := node.Labels[at.key]; ok {
			return &value
		}
	case pb.Field_FIELD_ANNOTATION:
		if value, ok := node.Annotations[at.key]; ok {
			return new(kube.Text(value))
		}
	case pb.Field_FIELD_RESOURCE:
		if quantity, ok := node.Status.Capacity[corev1.ResourceName(at.key)]; ok {
			return new(kube.Count(quantity))
		}
	case pb.Field_FIELD_TAINT:
		for _, taint := range node.Spec.Taints {
			if ownership.TaintID(taint.Key, string(taint.Effect)) == at.key {
				return &taint.Value
			}
		}
	case pb.Field_FIELD_CONDITION:
		for _, condition := range node.Status.Conditions {
			if string(condition.Type) == at.key {
				return new(kube.Text(string(condition.Status)))
			}
		}
	case pb.Field_FIELD_BOOT_ID:
		return new(kube.Text(node.Status.NodeInfo.BootID))
	case pb.Field_FIELD_UNSPECIFIED:
	}
	return nil
}
