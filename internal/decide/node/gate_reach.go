package node

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Taint returns the taint with which a gate closes a node. It returns false for any rule but a valid gate.
func (r *Rule) Taint() (corev1.Taint, bool) {
	logic, isGate := r.logic.(*gate)
	if !isGate || r.Err != nil {
		return corev1.Taint{}, false
	}
	key, effect := ownership.SplitTaintID(logic.taint.key.Name)
	return corev1.Taint{Key: key, Value: logic.taint.value, Effect: corev1.TaintEffect(effect)}, true
}

// Selects reports whether the rule's selector matches a node's labels.
func (r *Rule) Selects(labels map[string]string) bool { return !r.badSelector && r.matches(labels) }

// SelectsEveryNode reports whether the rule's selector is absent or empty.
func (r *Rule) SelectsEveryNode() bool { return !r.badSelector && len(r.selector) == 0 }
