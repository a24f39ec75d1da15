//go:build soak

package soak

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

var foreignQuantity = resource.MustParse("7")

// checker watches every version of every Node and pinned ConfigMap, and fails the test on a wrong one.
type checker struct {
	t     *testing.T
	fleet *fleet

	mu     sync.Mutex
	nodes  map[string]*corev1.Node
	pinned map[string]*corev1.ConfigMap
	// listing is set from the start of a listing to its end, while nodes mixes two moments.
	listing                         bool
	versions, deletions, mostClosed int
}

// listedNodes tells the checker when a listing starts.
type listedNodes struct {
	cache.Collection[*corev1.NodeList]

	checker *checker
}

func (l listedNodes) List(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	l.checker.locked(func() { l.checker.listing = true })
	return l.Collection.List(ctx, options)
}

func startChecker(t *testing.T, cluster *testenv.Cluster, fleet *fleet) *checker {
	c := &checker{t: t, fleet: fleet, nodes: map[string]*corev1.Node{}, pinned: map[string]*corev1.ConfigMap{}}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		cache.Watch(t.Context(), listedNodes{cluster.Client.CoreV1().Nodes(), c}, cache.Handler[*corev1.Node]{
			Prune:  func(object runtime.Object) *corev1.Node { return object.(*corev1.Node) },
			Set:    func(_ string, node *corev1.Node) { c.locked(func() { c.seeNode(node) }) },
			Delete: func(name string) { c.locked(func() { delete(c.nodes, name) }) },
			Listed: func(state cache.State) { c.locked(func() { c.listing = state.Err != nil }) },
		})
	})
	watching.Go(func() {
		cache.Watch(t.Context(), cluster.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault), cache.Handler[*corev1.ConfigMap]{
			Prune:  func(object runtime.Object) *corev1.ConfigMap { return object.(*corev1.ConfigMap) },
			Set:    func(_ string, pinned *corev1.ConfigMap) { c.locked(func() { c.pinned[pinned.Name] = pinned }) },
			Delete: func(key string) { c.locked(func() { c.seeDeletion(strings.TrimPrefix(key, "default/")) }) },
		})
	})
	return c
}

func (c *checker) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *checker) seeNode(node *corev1.Node) {
	t, name, before := c.t, node.Name, c.nodes[node.Name]
	c.nodes[name] = node
	c.versions++

	assert.Equal(t, name, node.Labels[foreignKey], "%s lost a foreign label", name)
	assert.Equal(t, foreignQuantity.Value(), capacity(node, foreignKey), "%s lost a foreign resource", name)
	assert.Equal(t, node.Annotations[foreignKey], taintValue(node, foreignKey), "%s lost the racing taint", name)
	assert.True(t, testenv.HasTaint(node, corev1.TaintNodeNotReady), "%s lost the taint that admission gave it", name)
	assert.EqualValues(t, strings.Count(node.Annotations[poolKey], "pciAddress"), capacity(node, poolKey), "%s is half published", name)

	if before != nil && before.UID == node.UID && before.Labels[presentLabel] != "" {
		assert.Equal(t, "true", node.Labels[presentLabel], "a label flickered on %s", name)
		assert.GreaterOrEqual(t, driver(node), driver(before), "a label went back on %s", name)
	}
	if !c.listing {
		closed := c.closed()
		c.mostClosed = max(c.mostClosed, closed)
		assert.LessOrEqual(t, closed, maxUnavailable, "the budget was passed at %s", name)
	}
}

func (c *checker) seeDeletion(name string) {
	delete(c.pinned, name)
	c.deletions++
	if at, departed := c.fleet.departure(name); assert.True(c.t, departed, "what was pinned to the live %s was deleted", name) {
		assert.GreaterOrEqual(c.t, time.Since(at), gracePeriod, "what was pinned to %s was deleted early", name)
	}
}

func (c *checker) closed() (count int) {
	for number := range busyNodes {
		if node := c.nodes[nodeName(number)]; node != nil && isClosed(node) {
			count++
		}
	}
	return count
}

// converged says what is still wrong, if anything is.
func (c *checker) converged() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	machines, broken := c.fleet.truth(), 0
	for name, m := range machines {
		node, pinned := c.nodes[name], c.pinned[name]
		switch {
		case node == nil || pinned == nil:
			return fmt.Errorf("%s, or its ConfigMap, is missing", name)
		case node.Labels[presentLabel] != "true" || driver(node) != m.driver:
			return fmt.Errorf("%s is %+v, and has the labels %v", name, m, node.Labels)
		case capacity(node, poolKey) != int64(m.nics):
			return fmt.Errorf("%s is %+v, and publishes %d NICs", name, m, capacity(node, poolKey))
		case isClosed(node) && !m.broken:
			return fmt.Errorf("%s is healthy and closed: %s", name, node.Annotations[ownership.RecordAnnotation])
		case !strings.Contains(pinned.Annotations[ownership.BindingPrefix+"pinned"], string(node.UID)) || pinned.Labels[ownership.StateLabel] != "":
			return fmt.Errorf("the ConfigMap of %s is not bound to it: %v", name, pinned.Annotations)
		case m.broken:
			broken++
		}
	}
	if closed := c.closed(); closed != min(broken, maxUnavailable) {
		return fmt.Errorf("%d nodes are broken, and %d closed", broken, closed)
	}
	if left := len(c.pinned) - len(machines); left > 0 {
		return fmt.Errorf("%d ConfigMaps outlive their nodes", left)
	}
	return nil
}

func (c *checker) summary() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("%d versions of Nodes checked, %d targets cleaned up, at most %d nodes closed", c.versions, c.deletions, c.mostClosed)
}

func taintValue(node *corev1.Node, key string) string {
	for _, taint := range node.Spec.Taints {
		if taint.Key == key {
			return taint.Value
		}
	}
	return ""
}

func isClosed(node *corev1.Node) bool { return testenv.HasTaint(node, gateTaint) }

func capacity(node *corev1.Node, name corev1.ResourceName) int64 {
	return node.Status.Capacity.Name(name, resource.DecimalSI).Value()
}

// driver is -1 without the label.
func driver(node *corev1.Node) int {
	if number, err := strconv.Atoi(node.Labels[driverLabel]); err == nil {
		return number
	}
	return -1
}
