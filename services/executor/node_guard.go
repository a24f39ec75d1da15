package executor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

// checkNodeAction refuses, before anything is written, an action that names a reserved key.
func (e *Executor) checkNodeAction(action *pb.NodeAction) error {
	for _, step := range action.GetSteps() {
		if !kube.FitOnePatch(step.GetChanges()) {
			return refused("%v", kube.ErrTaintsAndStatus)
		}
		for _, change := range step.GetChanges() {
			if err := e.checkChange(change); err != nil {
				return refused("%v", err)
			}
		}
	}
	return nil
}

func (e *Executor) checkChange(change *pb.Change) error {
	key := change.GetKey()
	switch change.GetField() {
	case pb.Field_FIELD_LABEL:
		return e.allowed.CheckKey(key)
	case pb.Field_FIELD_ANNOTATION:
		if key == ownership.RecordAnnotation {
			return nil
		}
		return e.allowed.CheckKey(key)
	case pb.Field_FIELD_RESOURCE:
		return e.allowed.CheckResource(key)
	case pb.Field_FIELD_TAINT:
		key, effect := ownership.SplitTaintID(key)
		if change.To != nil && !slices.Contains(taintEffects, corev1.TaintEffect(effect)) {
			return refused("%.32q is not the effect of a taint", effect)
		}
		return e.allowed.CheckKey(key)
	case pb.Field_FIELD_CONDITION:
		if change.To != nil && ownership.ConditionReason(corev1.ConditionStatus(change.GetTo())) == "" {
			return refused("%.32q is not the status of a condition", change.GetTo())
		}
		return ownership.CheckCondition(key)
	default:
		return refused("%s cannot be written", nodeKey{change.GetField(), key})
	}
}
