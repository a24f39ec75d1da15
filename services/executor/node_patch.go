package executor

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// fieldManager is our name in an object's managedFields.
const fieldManager = "nodemuster"

// nodePatchFor returns the patch that makes a step's changes to a Node with this version and these taints.
func nodePatchFor(step *pb.Step, uid, version string, taints []corev1.Taint) ([]byte, error) {
	var patch kube.NodePatch
	patch.Metadata.UID, patch.Metadata.ResourceVersion = uid, version
	for _, change := range step.GetChanges() {
		switch change.GetField() {
		case pb.Field_FIELD_LABEL:
			put(&patch.Metadata.Labels, change)
		case pb.Field_FIELD_ANNOTATION:
			put(&patch.Metadata.Annotations, change)
		case pb.Field_FIELD_RESOURCE:
			put(&patch.Status.Capacity, change)
			put(&patch.Status.Allocatable, change)
		default:
			taints = withTaintChange(taints, change)
			patch.Spec.Taints = taints
		}
	}
	return json.Marshal(patch)
}

func put(values *map[string]*string, change *pb.Change) {
	if *values == nil {
		*values = map[string]*string{}
	}
	(*values)[change.GetKey()] = change.To
}

// withTaintChange returns a copy, and never nil, which would leave the taints out of the patch.
func withTaintChange(taints []corev1.Taint, change *pb.Change) []corev1.Taint {
	key, effect := ownership.SplitTaintID(change.GetKey())
	wanted := corev1.Taint{Key: key, Effect: corev1.TaintEffect(effect), Value: change.GetTo()}
	taints = slices.DeleteFunc(append([]corev1.Taint{}, taints...), func(taint corev1.Taint) bool { return taint.MatchTaint(&wanted) })
	if change.To == nil {
		return taints
	}
	if wanted.Effect == corev1.TaintEffectNoExecute {
		wanted.TimeAdded = new(metav1.Now())
	}
	return append(taints, wanted)
}
