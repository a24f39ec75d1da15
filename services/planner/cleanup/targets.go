package cleanup

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
)

// retryEvery is how often a kind that is missing or forbidden is asked for again.
const retryEvery = 2 * time.Second

var errUnknownKind = errors.New("unknown kind")

// watchTargets mirrors every object of the policy's kind, and not only those that it
// selects: one that it no longer selects may still carry its record.
func (t *tracker) watchTargets(ctx context.Context, observer *decide.Policy) {
	var resource schema.GroupVersionResource
	report := func(err error) { t.whileOpen(func() { t.targetsListed(resource.Resource, err) }) }
	usable := retry(ctx, report, func() (err error) {
		if resource, err = t.resolve(ctx, observer); err != nil {
			return err
		}
		return tryWatch(ctx, t.cluster.Resource(resource).Watch)
	})
	if !usable {
		return
	}
	mirror.Run(ctx, t.cluster.Resource(resource), mirror.Handler[*decide.Target]{
		Prune: func(object runtime.Object) *decide.Target {
			return observer.Observe(object.(*unstructured.Unstructured))
		},
		Set:    func(key string, target *decide.Target) { t.whileOpen(func() { t.setTarget(key, target) }) },
		Delete: func(key string) { t.whileOpen(func() { t.deleteTarget(key) }) },
		Synced: report,
	})
}

func (t *tracker) targetsListed(resource string, err error) {
	if err != nil && (t.unavailable == nil || t.unavailable.Error() != err.Error()) {
		slog.Warn("cannot watch a policy's targets", "policy", t.source.Name, "error", unavailable(t.policy.Kind, err).Message)
	}
	changed := t.listed != (err == nil)
	t.resource, t.listed, t.unavailable = resource, err == nil, err
	if changed {
		t.reviewAll()
	}
	t.statuses.Touch(t.source.Name)
	t.reviewOthers()
}

// resolve finds the collection that holds a policy's targets.
func (c *Controller) resolve(ctx context.Context, p *decide.Policy) (schema.GroupVersionResource, error) {
	served, err := c.kinds.ServerResourcesForGroupVersionWithContext(ctx, p.Kind.GroupVersion().String())
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == p.Kind.Kind && !strings.Contains(r.Name, "/") })
	switch {
	case i < 0:
		return schema.GroupVersionResource{}, errUnknownKind
	case p.Spec.Target.Namespaces != nil && !served.APIResources[i].Namespaced:
		return schema.GroupVersionResource{}, errors.New("it has no namespaces, so spec.target.namespaces would select nothing")
	}
	return p.Kind.GroupVersion().WithResource(served.APIResources[i].Name), nil
}

// retry calls try until it succeeds or ctx ends, reporting each failure.
func retry(ctx context.Context, report func(error), try func() error) bool {
	return wait.PollUntilContextCancel(ctx, retryEvery, true, func(ctx context.Context) (bool, error) {
		err := try()
		if err != nil && ctx.Err() == nil {
			report(err)
		}
		return err == nil, nil
	}) == nil
}

// tryWatch finds out beforehand what a mirror would only after each listing, with a status that flapped.
func tryWatch(ctx context.Context, start func(context.Context, metav1.ListOptions) (watch.Interface, error)) error {
	// At any version but "0", the API server may wait seconds for its cache to catch up.
	stream, err := start(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=nodemuster"})
	if err == nil {
		stream.Stop()
	}
	return err
}
