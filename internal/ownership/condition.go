package ownership

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// kubeletConditions are the types that Kubernetes itself maintains on a Node.
var kubeletConditions = []corev1.NodeConditionType{
	corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

// CheckCondition returns an error if nodemuster may not write a Node condition of this type.
func CheckCondition(name string) error {
	if problems := validation.IsQualifiedName(name); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid type for a condition: %s", name, problems[0])
	}
	if slices.ContainsFunc(kubeletConditions, func(own corev1.NodeConditionType) bool { return strings.EqualFold(string(own), name) }) {
		return fmt.Errorf("%q is reserved: that condition is the kubelet's own", name)
	}
	return nil
}

// conditionReasons has the reason that goes with each status of a gate's condition.
var conditionReasons = map[corev1.ConditionStatus]string{
	corev1.ConditionTrue:    "NodemusterGateOpen",
	corev1.ConditionFalse:   "NodemusterCheckFailed",
	corev1.ConditionUnknown: "NodemusterGateClosed",
}

// ConditionReason returns the reason to write with a status.
func ConditionReason(status corev1.ConditionStatus) string { return conditionReasons[status] }

// OwnsCondition reports whether one of a Node's conditions is ours. Its reason shows that even if the record has been
// lost, so that a condition is never left at False with nobody to set it back.
func (r Record) OwnsCondition(condition *pb.NodeCondition) bool {
	for _, entry := range r.Rules {
		if entry.Condition != "" && entry.Condition == condition.GetType() {
			return true
		}
	}
	return strings.HasPrefix(condition.GetReason(), "Nodemuster") && CheckCondition(condition.GetType()) == nil
}
