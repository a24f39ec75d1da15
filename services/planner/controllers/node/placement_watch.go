package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// components are the services that must be running for a gate to open. Each has a Deployment named nodemuster-<component>.
var components = []string{"planner", "executor"}

// placementInterval is how often gates are checked again for changes to nodes.
const placementInterval = 10 * time.Second

// watchDeployment tracks the pod template of a component, which says where its pods may run. It reads the Deployment
// and not the chart's values, because the two components can be separate releases. When the planner runs outside a
// cluster, there is no Deployment.
func (w *RuleWatcher) watchDeployment(ctx context.Context, component string) {
	update := func(pod *corev1.Pod) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.pods[component] = pod
		w.placementDue.Notify()
	}
	deployments := w.env.Cluster.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(w.env.Namespace)
	cache.Watch(ctx, cache.Named(deployments, "nodemuster-"+component), cache.Handler[*corev1.Pod]{
		Prune: func(raw runtime.Object) *corev1.Pod {
			deployment, _ := v1alpha1.Decode[appsv1.Deployment](raw) // The API server has validated it.
			return &corev1.Pod{Spec: deployment.Spec.Template.Spec}
		},
		Set:    func(_ string, pod *corev1.Pod) { update(pod) },
		Delete: func(string) { update(nil) },
		Listed: func(state cache.State) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if _, answered := w.pods[component]; answered || !state.Answered() {
				return
			}
			if state.Unavailable() {
				slog.Warn("cannot read a Deployment, so no gate will report that it shuts those pods out", "component", component, "error", state.Err)
			}
			w.pods[component] = nil
			w.placementDue.Notify()
		},
	})
}

// checkPlacement keeps placementWarnings current. It has a goroutine of its own because it looks at every node for every
// gate, which must not hold up the sending of a taint, as rendering a status would.
func (w *RuleWatcher) checkPlacement(ctx context.Context) {
	for !w.nodes.Synced() {
		if !sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
	for {
		w.mu.Lock()
		pods := maps.Clone(w.pods)
		w.mu.Unlock()
		// Without the Deployments, a restart would remove a gate's warning and then add it again.
		if len(pods) == len(components) {
			w.setPlacementWarnings(w.findPlacementWarnings(pods))
		}
		select {
		case <-w.placementDue:
		case <-time.After(placementInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (w *RuleWatcher) findPlacementWarnings(pods map[string]*corev1.Pod) map[*node.Rule]string {
	// Most gates are tolerated, and then no node is needed.
	nodes := sync.OnceValue(func() (all []*pb.Node) {
		for _, view := range w.nodes.Views(w.nodes.Names()) {
			if view.Node != nil {
				all = append(all, view.Node.Node)
			}
		}
		return all
	})
	rules, warnings := w.nodes.Rules().All(), map[*node.Rule]string{}
	for _, rule := range rules {
		if rule.IsGate() {
			warnings[rule] = placementWarning(rule, rules, pods, func(yield func(*pb.Node) bool) { slices.Values(nodes())(yield) })
		}
	}
	return warnings
}

func (w *RuleWatcher) setPlacementWarnings(warnings map[*node.Rule]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for gate, warning := range warnings {
		if earlier, known := w.placementWarnings[gate]; !known || earlier != warning {
			w.statuses.Touch(gate.ID)
		}
	}
	w.placementWarnings = warnings
}
