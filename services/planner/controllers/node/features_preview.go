package node

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// ReadFeatures lists the NodeFeature objects in the namespaces that only unsaved rules name. It returns a function that
// adds them to a node's facts.
func (c *Controller) ReadFeatures(ctx context.Context, rules *node.Rules) func(*node.Facts) {
	c.mu.RLock()
	watched := c.features.namespaces
	c.mu.RUnlock()
	namespaces, byNode := node.FeatureNamespaces{}, map[string][]*pb.FeatureSource{}
	maps.Copy(namespaces, watched)
	for namespace := range rules.FeatureNamespaces() {
		if _, isWatched := watched[namespace]; isWatched {
			continue
		}
		_, err := cache.Each(ctx, c.nodeFeaturesIn(namespace), func(object runtime.Object) {
			if o := pruneOffer(object); o.node != "" {
				byNode[o.node] = append(byNode[o.node], o.source)
			}
		})
		if namespaces[namespace] = ""; err != nil && !apierrors.IsNotFound(err) {
			namespaces[namespace] = cannotList(namespace, err)
		}
	}
	return func(facts *node.Facts) {
		facts.FeatureNamespaces = namespaces
		for _, source := range byNode[facts.Node.GetName()] {
			facts.NodeFeatures = withSource(facts.NodeFeatures, source)
		}
	}
}

// KnownFeatureNamespaces returns, for a snapshot, the namespaces whose NodeFeature objects are known.
func (c *Controller) KnownFeatureNamespaces(ctx context.Context) (known []string) {
	list, err := c.env.Cluster.Resource(kube.NodeFeatures).List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsNotFound(err) || err == nil && len(list.Items) == 0 {
		return []string{node.AllNamespaces}
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, namespace := range slices.Sorted(maps.Keys(c.features.namespaces)) {
		if c.features.namespaces[namespace] == "" {
			known = append(known, namespace)
		}
	}
	return known
}
