package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// nodeFeaturePage is small because node-feature-discovery's own objects, which may share a namespace, are 100 kB each.
const nodeFeaturePage = 25

// nodeFeatures holds the NodeFeature objects of the namespaces that rules name. The Controller's lock guards it. Its
// values are replaced and never modified, so that decisions can share them.
type nodeFeatures struct {
	byNode     map[string][]*pb.FeatureSource
	namespaces node.FeatureNamespaces
}

// offer is one NodeFeature object.
type offer struct {
	node   string
	source *pb.FeatureSource
}

func pruneOffer(object runtime.Object) (o offer) {
	o.node, o.source = kube.PruneNodeFeature(object.(*unstructured.Unstructured))
	return o
}

func (c *Controller) nodeFeaturesIn(namespace string) cache.Collection[*unstructured.UnstructuredList] {
	return cache.InPagesOf(c.env.Cluster.Resource(kube.NodeFeatures).Namespace(namespace), nodeFeaturePage)
}

// watchFeatures keeps a watch on each namespace that a rule names, until ctx ends. No other namespace is read, so nobody
// else's objects cost the planner anything.
func (c *Controller) watchFeatures(ctx context.Context) {
	stops := map[string]func(){}
	for ctx.Err() == nil {
		select {
		case <-c.rulesChanged:
		case <-ctx.Done():
		}
		var named sets.Set[string]
		if ctx.Err() == nil {
			named = c.Rules().FeatureNamespaces()
		}
		for namespace, stop := range stops {
			if !named.Has(namespace) {
				stop()
				delete(stops, namespace)
			}
		}
		for namespace := range named {
			if stops[namespace] == nil {
				watching, cancel := context.WithCancel(ctx)
				var running sync.WaitGroup
				running.Go(func() { c.watchFeaturesIn(watching, namespace) })
				stops[namespace] = func() { cancel(); running.Wait() }
			}
		}
	}
	for _, stop := range stops {
		stop()
	}
}

func (c *Controller) watchFeaturesIn(ctx context.Context, namespace string) {
	offers := map[string]offer{}
	set := func(key string, next offer) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.replaceOffer(offers[key], next)
		if offers[key] = next; next.node == "" {
			delete(offers, key)
		}
	}
	dropAll := func() {
		for key := range offers {
			set(key, offer{})
		}
	}
	cache.Watch(ctx, c.nodeFeaturesIn(namespace), cache.Handler[offer]{
		Prune: pruneOffer, Set: set, Delete: func(key string) { set(key, offer{}) }, MustWatch: true,
		Listed: func(state cache.State) {
			switch state.Phase {
			case cache.Missing: // Without the CRD there are none.
				dropAll()
				c.setFeatureNamespace(namespace, new(""))
			case cache.Synced:
				c.setFeatureNamespace(namespace, new(""))
			default:
				c.setFeatureNamespace(namespace, new(cannotList(namespace, state.Err)))
			}
		},
	})
	c.setFeatureNamespace(namespace, nil)
	dropAll()
}

func cannotList(namespace string, err error) string {
	return "the planner cannot list the NodeFeature objects in " + namespace + ": " + err.Error()
}

// replaceOffer replaces one version of an object with the next. Either may be zero. The caller holds the lock.
func (c *Controller) replaceOffer(earlier, next offer) {
	if sources := c.features.byNode[earlier.node]; earlier.node != "" {
		sources = slices.DeleteFunc(slices.Clone(sources), func(source *pb.FeatureSource) bool { return source == earlier.source })
		if c.features.byNode[earlier.node] = sources; len(sources) == 0 {
			delete(c.features.byNode, earlier.node)
		}
		c.work.Add(earlier.node)
	}
	if next.node != "" {
		c.features.byNode[next.node] = withSource(c.features.byNode[next.node], next.source)
		c.work.Add(next.node)
	}
}

// withSource returns a sorted copy of some sources, with one more.
func withSource(sources []*pb.FeatureSource, source *pb.FeatureSource) []*pb.FeatureSource {
	i, _ := slices.BinarySearchFunc(sources, source, func(a, b *pb.FeatureSource) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return slices.Insert(slices.Clone(sources), i, source)
}

// setFeatureNamespace says why a namespace's objects are not known, or "" if they are. Nil means that it is no longer watched.
func (c *Controller) setFeatureNamespace(namespace string, why *string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := node.FeatureNamespaces{}
	maps.Copy(next, c.features.namespaces)
	if delete(next, namespace); why != nil {
		next[namespace] = *why
	}
	if !maps.Equal(next, c.features.namespaces) {
		c.features.namespaces = next
		// An edit of a rule that reads them could not be judged until now, so it is counted on the whole fleet again.
		for _, n := range c.nodes {
			n.decidedBy = nil
		}
		c.Budget.BeginCounting()
		c.requestResync()
	}
}
