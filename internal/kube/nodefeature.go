package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/feature"
)

// NodeFeatures is node-feature-discovery's collection of NodeFeature objects, in which vendors' tools offer labels.
var NodeFeatures = schema.GroupVersionResource{Group: "nfd.k8s-sigs.io", Version: "v1alpha1", Resource: "nodefeatures"}

const (
	nodeNameLabel           = "nfd.node.kubernetes.io/node-name"
	workerVersionAnnotation = "nfd.node.kubernetes.io/worker-version"
)

// PruneNodeFeature returns the labels that a NodeFeature offers, and the name of their node. That is empty for an object
// that names none, and for those of node-feature-discovery's own workers, which only repeat what the probe reads.
func PruneNodeFeature(object *unstructured.Unstructured) (node string, source *pb.FeatureSource) {
	if _, fromWorker := object.GetAnnotations()[workerVersionAnnotation]; fromWorker {
		return "", nil
	}
	labels, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "spec", "labels")
	if source = feature.NewSource(object.GetNamespace(), object.GetName(), labels); err != nil {
		source.Error = "spec.labels is not a map of strings"
	}
	source.Labels = internLabels(source.GetLabels())
	return object.GetLabels()[nodeNameLabel], source
}
