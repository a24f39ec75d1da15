package cleanup

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/decide/overlay"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// plan is a CleanupPlan in the making.
type plan struct {
	*pb.CleanupPlan

	// sets has the targets of every policy that would exist. One that would not run has none, and
	// matters only because its records protect targets from the rest.
	sets []*targetSet
	pods podIndex
}

// Preview adds what the policies would do if the unsaved ones were applied. It writes nothing.
func (c *Controller) Preview(ctx context.Context, unsaved *preview.Unsaved, response *pb.PlanResponse) error {
	p := &plan{CleanupPlan: &pb.CleanupPlan{}}
	response.Cleanup = p.CleanupPlan
	applied, err := c.overlay(ctx, unsaved)
	if err != nil {
		return err
	}
	var hasPods bool
	c.locked(func() {
		if c.policies.Phase == cache.Forbidden {
			p.problem("*", unavailable(v1alpha1.GroupVersion.WithKind(string(v1alpha1.KindCleanupPolicy)), c.policies.Err))
			return
		}
		c.addSets(p, applied)
		hasPods = c.pods.state.Current()
		for key, pod := range c.pods.byKey {
			p.pods.set(key, pod)
		}
	})
	running := slices.DeleteFunc(slices.Clone(p.sets), func(s *targetSet) bool { return s.policy == nil })
	for _, s := range running {
		if s.targetsState.Current() {
			continue
		}
		if s.targetsState = s.targetsState.After(c.read(ctx, s)); s.targetsState.Err != nil {
			p.unavailable(s, s.policy.Kind, s.targetsState.Err)
		}
	}
	if !hasPods && len(running) > 0 {
		_, err := cache.Each(ctx, c.Cluster.Pods(corev1.NamespaceAll), func(object runtime.Object) {
			pod := object.(*corev1.Pod)
			p.pods.set(pod.Namespace+"/"+pod.Name, cleanup.ObservePod(pod))
		})
		for _, s := range running {
			if err != nil && len(s.policy.Spec.PodFinalizers) > 0 {
				p.unavailable(s, podKind, err)
			}
		}
	}

	now := time.Now()
	for _, s := range running {
		for _, e := range s.byUID {
			s.totals.Learn(e.target)
			c.locked(func() { s.decide(e, c.nodes, now) })
		}
		s.policy.ReviewOutage(&s.totals, now)
	}
	for _, s := range running {
		if !s.policy.Spec.DryRun {
			p.add(s, now)
		}
	}
	// A dry run changes nothing even where it cannot work.
	p.Problems = slices.DeleteFunc(p.Problems, func(problem *pb.CleanupProblem) bool {
		policy, exists := applied[problem.GetPolicy()]
		return exists && policy.source.Spec.DryRun
	})
	p.sort()
	return ctx.Err()
}

// Meta implements overlay.Policy.
func (s saved) Meta() metav1.ObjectMeta { return s.source.ObjectMeta }

// Enforced implements overlay.Policy.
func (s saved) Enforced(meta metav1.ObjectMeta) saved {
	s.source = &v1alpha1.CleanupPolicy{ObjectMeta: meta, Spec: s.source.Spec}
	s.source.Spec.DryRun = false
	return s
}

// AddSpecs implements query.Previewer.
func (c *Controller) AddSpecs(digests preview.SpecDigests) {
	for _, policy := range c.savedPolicies() {
		digests.Add(v1alpha1.KindCleanupPolicy, policy.source)
	}
}

func (c *Controller) savedPolicies() map[string]saved {
	current := map[string]saved{}
	c.locked(func() {
		for name, t := range c.trackers {
			current[name] = t.saved
		}
	})
	return current
}

// overlay returns the policies that would exist, compiled.
func (c *Controller) overlay(ctx context.Context, unsaved *preview.Unsaved) (map[string]saved, error) {
	current := c.savedPolicies()
	var given []saved
	for _, source := range preview.OfKind[*v1alpha1.CleanupPolicy](unsaved) {
		given = append(given, saved{source: source})
	}
	applied := overlay.Apply(current, given, func(s saved) string { return s.source.Name }, unsaved.Prune, time.Now())
	for _, policy := range append(slices.Collect(maps.Values(current)), given...) {
		if copied, exists := applied[policy.source.Name]; exists && unsaved.Compare {
			copied.source.Spec.DryRun = policy.source.Spec.DryRun
		}
	}
	for name, from := range applied {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if before, exists := current[name]; exists && !equality.Semantic.DeepEqual(before.source.Spec, from.source.Spec) {
			from.source.Generation++ // The API server would do this, and it ends any approval.
		}
		applied[name] = c.compile(from)
	}
	return applied, nil
}

// addSets gives the plan a set for each policy that would exist, with the targets that the running policy has if they would be the same.
func (c *Controller) addSets(p *plan, applied map[string]saved) {
	for name, t := range c.trackers {
		if _, stays := applied[name]; !stays {
			for e, d := range t.retired {
				p.change(&t.targetSet, t.ref(e.target), d, d.Step, retiredNote.Message)
			}
		}
	}

	for name, from := range applied {
		s := &targetSet{name: name, byUID: map[string]*entry{}, watchedSince: time.Now()}
		p.sets = append(p.sets, s)
		t, compiled := c.trackers[name], from.compiled
		switch {
		case from.invalid != nil:
			p.problem(name, reconcile.Condition{Reason: "Invalid", Message: from.invalid.Error()})
		case c.modeErr != nil:
			p.problem(name, reconcile.Condition{Reason: reasonInvalidMode, Message: c.modeErr.Error()})
		case compiled.Mode != v1alpha1.CleanupDisabled:
			s.policy = compiled
		}
		if t == nil || s.policy == nil {
			continue
		}
		if s.totals.Outage = t.totals.Outage; t.targetsState.Current() && observeAlike(t.policy, compiled) {
			s.targetsState, s.watchedSince = t.targetsState, t.watchedSince
			for uid, e := range t.byUID {
				s.byUID[uid] = &entry{target: e.target, unwrittenBinding: e.unwrittenBinding}
			}
		}
	}
}

func (c *Controller) read(ctx context.Context, s *targetSet) error {
	resource, err := c.resolve(ctx, s.policy)
	if err != nil {
		return err
	}
	_, err = cache.Each(ctx, c.Cluster.Resource(resource), func(object runtime.Object) {
		if target := s.policy.Observe(object.(*unstructured.Unstructured)); target != nil {
			s.byUID[target.UID] = &entry{target: target}
		}
	})
	return err
}
