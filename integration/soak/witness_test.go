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

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

var foreignQuantity = resource.MustParse("7")

// witness watches every version of every Node and pinned ConfigMap, and fails the test on a wrong one.
type witness struct {
	t     *testing.T
	fleet *fleet

	mu     sync.Mutex
	nodes  map[string]*corev1.Node
	pinned map[string]*corev1.ConfigMap
	// listing is set from the start of a listing to its end, while nodes mixes two moments.
	listing                         bool
	versions, deletions, mostClosed int
}

// listedNodes tells the witness when a listing starts.
type listedNodes struct {
	cache.Collection[*corev1.NodeList]

	witness *witness
}

func (l listedNodes) List(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	l.witness.locked(func() { l.witness.listing = true })
	return l.Collection.List(ctx, options)
}

func startWitness(t *testing.T, c *clustertest.Cluster, fleet *fleet) *witness {
	w := &witness{t: t, fleet: fleet, nodes: map[string]*corev1.Node{}, pinned: map[string]*corev1.ConfigMap{}}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		cache.Watch(t.Context(), listedNodes{c.Client.CoreV1().Nodes(), w}, cache.Handler[*corev1.Node]{
			Prune:  func(object runtime.Object) *corev1.Node { return object.(*corev1.Node) },
			Set:    func(_ string, node *corev1.Node) { w.locked(func() { w.seeNode(node) }) },
			Delete: func(name string) { w.locked(func() { delete(w.nodes, name) }) },
			Listed: func(state cache.State) { w.locked(func() { w.listing = state.Err != nil }) },
		})
	})
	watching.Go(func() {
		cache.Watch(t.Context(), c.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault), cache.Handler[*corev1.ConfigMap]{
			Prune:  func(object runtime.Object) *corev1.ConfigMap { return object.(*corev1.ConfigMap) },
			Set:    func(_ string, pinned *corev1.ConfigMap) { w.locked(func() { w.pinned[pinned.Name] = pinned }) },
			Delete: func(key string) { w.locked(func() { w.seeDeletion(strings.TrimPrefix(key, "default/")) }) },
		})
	})
	return w
}

func (w *witness) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *witness) seeNode(node *corev1.Node) {
	t, name, before := w.t, node.Name, w.nodes[node.Name]
	w.nodes[name] = node
	w.versions++

	assert.Equal(t, name, node.Labels[foreignKey], "%s lost a foreign label", name)
	assert.Equal(t, foreignQuantity.Value(), capacity(node, foreignKey), "%s lost a foreign resource", name)
	racing, _ := taint(node, foreignKey)
	assert.Equal(t, node.Annotations[foreignKey], racing, "%s lost the racing taint", name)
	_, notReady := taint(node, corev1.TaintNodeNotReady)
	assert.True(t, notReady, "%s lost the taint that admission gave it", name)
	assert.EqualValues(t, strings.Count(node.Annotations[poolKey], "pciAddress"), capacity(node, poolKey), "%s is half published", name)

	if before != nil && before.UID == node.UID && before.Labels[presentLabel] != "" {
		assert.Equal(t, "true", node.Labels[presentLabel], "a label flickered on %s", name)
		assert.GreaterOrEqual(t, driver(node), driver(before), "a label went back on %s", name)
	}
	if !w.listing {
		closed := w.closed()
		w.mostClosed = max(w.mostClosed, closed)
		assert.LessOrEqual(t, closed, maxUnavailable, "the budget was passed at %s", name)
	}
}

func (w *witness) seeDeletion(name string) {
	delete(w.pinned, name)
	w.deletions++
	if at, departed := w.fleet.departure(name); assert.True(w.t, departed, "what was pinned to the live %s was deleted", name) {
		assert.GreaterOrEqual(w.t, time.Since(at), gracePeriod, "what was pinned to %s was deleted early", name)
	}
}

func (w *witness) closed() (count int) {
	for number := range busyNodes {
		if node := w.nodes[nodeName(number)]; node != nil && isClosed(node) {
			count++
		}
	}
	return count
}

// converged says what is still wrong, if anything is.
func (w *witness) converged() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	machines, broken := w.fleet.truth(), 0
	for name, m := range machines {
		node, pinned := w.nodes[name], w.pinned[name]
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
	if closed := w.closed(); closed != min(broken, maxUnavailable) {
		return fmt.Errorf("%d nodes are broken, and %d closed", broken, closed)
	}
	if left := len(w.pinned) - len(machines); left > 0 {
		return fmt.Errorf("%d ConfigMaps outlive their nodes", left)
	}
	return nil
}

func (w *witness) summary() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Sprintf("%d versions of Nodes checked, %d targets cleaned up, at most %d nodes closed", w.versions, w.deletions, w.mostClosed)
}

func taint(node *corev1.Node, key string) (value string, found bool) {
	for _, taint := range node.Spec.Taints {
		if taint.Key == key {
			return taint.Value, true
		}
	}
	return "", false
}

func isClosed(node *corev1.Node) bool {
	_, closed := taint(node, gateTaint)
	return closed
}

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
