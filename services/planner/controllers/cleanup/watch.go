package cleanup

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// retryEvery is how often the API server is asked again for a kind that it does not serve.
const retryEvery = 2 * time.Second

// watchTargets follows every object of the policy's kind, and not only those that it
// selects: one that it no longer selects may still carry its record.
func (t *tracker) watchTargets(ctx context.Context, observer *cleanup.Policy) {
	var resource schema.GroupVersionResource
	report := func(state cache.State) { t.whileOpen(func() { t.targetsListed(resource.Resource, state) }) }
	stopped := wait.PollUntilContextCancel(ctx, retryEvery, true, func(ctx context.Context) (bool, error) {
		var err error
		if resource, err = t.resolve(ctx, observer); err != nil {
			report(cache.State{}.After(err))
		}
		return err == nil, nil
	})
	if stopped != nil {
		return
	}
	cache.Watch(ctx, t.Cluster.Resource(resource), cache.Handler[*cleanup.Target]{
		Prune: func(object runtime.Object) *cleanup.Target {
			return observer.Observe(object.(*unstructured.Unstructured))
		},
		Set:       func(key string, target *cleanup.Target) { t.whileOpen(func() { t.setTarget(key, target) }) },
		Delete:    func(key string) { t.whileOpen(func() { t.deleteTarget(key) }) },
		Listed:    report,
		MustWatch: true,
	})
}

func (t *tracker) targetsListed(resource string, state cache.State) {
	if state.Err != nil && (t.targetsState.Err == nil || t.targetsState.Err.Error() != state.Err.Error()) {
		slog.Warn("cannot watch a policy's targets", "policy", t.name, "error", unavailable(t.policy.Kind, state.Err).Message)
	}
	changed := t.targetsState.Current() != state.Current()
	if t.resource, t.targetsState = resource, state; changed {
		t.reviewAll()
	}
	t.statuses.Touch(t.name)
	t.reviewOthers()
}

// resolve finds the collection that holds a policy's targets.
func (c *Controller) resolve(ctx context.Context, p *cleanup.Policy) (schema.GroupVersionResource, error) {
	served, err := c.Cluster.ServedResources(ctx, p.Kind.GroupVersion())
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	i := slices.IndexFunc(served, func(r metav1.APIResource) bool { return r.Kind == p.Kind.Kind && !strings.Contains(r.Name, "/") })
	switch {
	case i < 0:
		return schema.GroupVersionResource{}, apierrors.NewNotFound(schema.GroupResource{Group: p.Kind.Group}, p.Kind.Kind)
	case p.Spec.Target.Namespaces != nil && !served[i].Namespaced:
		return schema.GroupVersionResource{}, errors.New("it has no namespaces, so spec.target.namespaces would select nothing")
	}
	return p.Kind.GroupVersion().WithResource(served[i].Name), nil
}
