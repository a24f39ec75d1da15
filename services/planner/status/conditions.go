package status

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/policy"
)

// maxMessage keeps a status small whatever an expression or an admission webhook says.
const maxMessage = 400

// Condition is Ready or Degraded, less its bookkeeping.
type Condition struct {
	True            bool
	Reason, Message string
}

// Next returns the status that follows live. A condition that keeps its truth keeps its transition time.
func Next(live policy.Status, generation int64, ready, degraded Condition) policy.Status {
	next := policy.Status{ObservedGeneration: generation, Conditions: slices.Clone(live.Conditions)}
	set := func(name string, condition Condition) {
		truth := metav1.ConditionFalse
		if condition.True {
			truth = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: name, Status: truth, Reason: condition.Reason, Message: Clip(condition.Message), ObservedGeneration: generation,
		})
	}
	set(policy.ConditionReady, ready)
	set(policy.ConditionDegraded, degraded)
	return next
}

// Clip bounds a message, and makes it text that survives being stored unchanged.
func Clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "")
}

// Ref names a policy as it is now.
func Ref(kind policy.Kind, object metav1.Object) *pb.ObjectRef {
	return &pb.ObjectRef{
		ApiVersion: policy.GroupVersion.String(), Kind: string(kind),
		Namespace: object.GetNamespace(), Name: object.GetName(), Uid: string(object.GetUID()),
		ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration(),
	}
}
