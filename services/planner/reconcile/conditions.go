package reconcile

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// maxMessage keeps a status small whatever an expression or an admission webhook says.
const maxMessage = 400

// Condition is the part of a Ready or Degraded condition that a controller decides. NextStatus fills in the rest.
type Condition struct {
	True            bool
	Reason, Message string
}

// NextStatus returns the status that should replace live. A condition keeps its lastTransitionTime unless it changes
// between True and False.
func NextStatus(live v1alpha1.Status, generation int64, ready, degraded Condition) v1alpha1.Status {
	next := v1alpha1.Status{ObservedGeneration: generation, Conditions: slices.Clone(live.Conditions)}
	set := func(name string, condition Condition) {
		truth := metav1.ConditionFalse
		if condition.True {
			truth = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: name, Status: truth, Reason: condition.Reason, Message: ClipMessage(condition.Message), ObservedGeneration: generation,
		})
	}
	set(v1alpha1.ConditionReady, ready)
	set(v1alpha1.ConditionDegraded, degraded)
	return next
}

// ClipMessage truncates a message and removes invalid UTF-8. The message then reads back from the API server exactly as
// it was written, so it does not look like a change.
func ClipMessage(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "")
}

// PolicyRef returns a reference to the current version of a policy.
func PolicyRef(kind v1alpha1.Kind, object metav1.Object) *pb.ObjectRef {
	return &pb.ObjectRef{
		ApiVersion: v1alpha1.GroupVersion.String(), Kind: string(kind),
		Namespace: object.GetNamespace(), Name: object.GetName(), Uid: string(object.GetUID()),
		ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration(),
	}
}

// InsertBounded adds an item to a sorted list that is cut off at limit, as the lists in a status are.
func InsertBounded[T any](sorted []T, item T, limit int, compare func(a, b T) int) []T {
	place, _ := slices.BinarySearchFunc(sorted, item, compare)
	if place >= limit {
		return sorted
	}
	sorted = slices.Insert(sorted, place, item)
	return sorted[:min(len(sorted), limit)]
}
