package rules

import (
	"context"
	"log/slog"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/policy"
)

// components are the services that must be running for a gate to open. Each has a Deployment named nodemuster-<component>.
var components = []string{"planner", "executor"}

// placementInterval is how often gates are checked again for changes to nodes that they do not select.
const placementInterval = 10 * time.Second

// watchDeployment follows where a component's pods may run. It reads the Deployment, and not the chart's
// values, because the two components can be separate releases. Outside a cluster there is no Deployment.
func (w *Watcher) watchDeployment(ctx context.Context, component string) {
	update := func(pod *corev1.Pod) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.pods[component] = pod
		w.touchGates()
	}
	deployments := w.config.Client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(w.config.Namespace)
	mirror.Run(ctx, mirror.Named(deployments, "nodemuster-"+component), mirror.Handler[*corev1.Pod]{
		Prune: func(raw runtime.Object) *corev1.Pod {
			deployment, _ := mirror.Decode[appsv1.Deployment](raw) // The API server has validated it.
			return &corev1.Pod{Spec: deployment.Spec.Template.Spec}
		},
		Set:    func(_ string, pod *corev1.Pod) { update(pod) },
		Delete: func(string) { update(nil) },
		Synced: func(err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if _, answered := w.pods[component]; answered || err != nil && !mirror.IsLasting(err) {
				return
			}
			if err != nil {
				slog.Warn("cannot read a Deployment, so no gate will report that it shuts those pods out", "component", component, "error", err)
			}
			w.pods[component] = nil
			w.touchGates()
		},
	})
}

// recheckPlacement renders the gates' statuses at intervals. Only a status that has changed is written.
func (w *Watcher) recheckPlacement(ctx context.Context) {
	wait.Until(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.touchGates()
	}, placementInterval, ctx.Done())
}

func (w *Watcher) touchGates() {
	for id, known := range w.objects {
		if known.kind == policy.KindReadinessRule {
			w.statuses.Touch(id)
		}
	}
}
