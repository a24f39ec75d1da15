// Package feature checks the labels that vendors' tools offer for a node, in feature files and NodeFeature objects.
package feature

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	// DefaultDomain is given to a key that has no domain, as node-feature-discovery does.
	DefaultDomain = "feature.node.kubernetes.io/"
	// MaxLabels is how many labels one file or object may offer.
	MaxLabels = 512
)

// NewSource returns a source with those of the labels that are valid. Its error names the first that is not. A source
// with too many labels has none.
func NewSource(namespace, name string, labels map[string]string) *pb.FeatureSource {
	source := &pb.FeatureSource{Namespace: namespace, Name: name, Labels: map[string]string{}}
	if len(labels) > MaxLabels {
		source.Error = fmt.Sprintf("it has %d labels; the limit is %d", len(labels), MaxLabels)
		return source
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		full, value := key, labels[key]
		if !strings.Contains(key, "/") {
			full = DefaultDomain + key
		}
		switch _, spelledOut := labels[full]; {
		case full != key && spelledOut:
		case len(content.IsLabelKey(full)) == 0 && len(content.IsLabelValue(value)) == 0:
			source.Labels[full] = value
		case source.GetError() == "":
			source.Error = fmt.Sprintf("%.80q is not a valid label", key+"="+value)
		}
	}
	return source
}

// Describe names a source for a person.
func Describe(source *pb.FeatureSource) string {
	if source.GetNamespace() == "" {
		return fmt.Sprintf("the feature file %.255q", source.GetName())
	}
	return "the NodeFeature " + source.GetNamespace() + "/" + source.GetName()
}
