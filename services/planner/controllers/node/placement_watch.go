package node

import (
	"context"
	"log/slog"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// components are the services that must be running for a gate to open. Each has a Deployment named nodemuster-<component>.
var components = []string{"planner", "executor"}

// placementInterval is how often gates are checked again for changes to nodes that they do not select.
const placementInterval = 10 * time.Second

// watchDeployment tracks the pod template of a component, which says where its pods may run. It reads the Deployment
// and not the chart's values, because the two components can be separate releases. When the planner runs outside a
// cluster, there is no Deployment.
func (w *RuleWatcher) watchDeployment(ctx context.Context, component string) {
	update := func(pod *corev1.Pod) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.pods[component] = pod
		w.touchGates()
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
			w.touchGates()
		},
	})
}

// recheckPlacement renders the gates' statuses at intervals. Only a status that has changed is written.
func (w *RuleWatcher) recheckPlacement(ctx context.Context) {
	wait.Until(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.touchGates()
	}, placementInterval, ctx.Done())
}

func (w *RuleWatcher) touchGates() {
	for id, known := range w.saved {
		if known.Rule.IsGate() {
			w.statuses.Touch(id)
		}
	}
}
