package cleanup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/policy"
)

// ErrNotSynced is Plan's answer until the nodes and the policies have been listed.
var ErrNotSynced = errors.New("the planner has not read the cluster yet")

// Plan is what the policies would do, sorted by policy and then by object.
type Plan struct {
	Changes  []Change
	Problems []Problem
}

// Change is one thing that a policy would do to a target or to one of its pods.
type Change struct {
	Policy string
	Object *pb.ObjectRef
	Node   string
	Step   decide.Step
	Reason string
	// At is when a Delete is due. It is zero for any other step, which is taken at once.
	At time.Time
	// Held says why a Delete or a Reap is held back, if it is.
	Held string
}

// Problem is something that keeps a policy from its work.
type Problem struct {
	Policy string
	// Object is nil when it concerns the whole policy.
	Object *pb.ObjectRef
	// Reason is one word, as in the policy's status. It is Invalid for a policy that does not compile.
	Reason, Message string
}

// Plan says what would happen if the unsaved policies were applied over the cluster's, with every dry run
// enforced. With prune, the cluster's other policies count as deleted. It writes nothing.
func (c *Controller) Plan(ctx context.Context, unsaved []*policy.CleanupPolicy, prune bool) (*Plan, error) {
	var (
		plan    Plan
		ledgers []*ledger
		unread  []*ledger
		idle    []*ledger
		pods    podIndex
		synced  bool
		hasPods bool
		refusal error
	)
	c.locked(func() {
		refusal = c.policiesForbidden
		if synced, hasPods = c.nodesSynced && c.policiesSynced, c.pods.listed; synced {
			ledgers, unread, idle = c.overlay(&plan, unsaved, prune)
			for key, pod := range c.pods.byKey {
				pods.set(key, pod)
			}
		}
	})
	if refusal != nil {
		why := unavailable(policy.GroupVersion.WithKind(string(policy.KindCleanupPolicy)), refusal)
		return &Plan{Problems: []Problem{{Policy: "*", Reason: why.Reason, Message: why.Message}}}, nil
	}
	if !synced {
		return nil, ErrNotSynced
	}
	for _, l := range unread {
		if err := c.read(ctx, l); err != nil {
			plan.unavailable(l, l.policy.Kind, err)
		}
	}
	if !hasPods && len(ledgers) > 0 {
		_, err := mirror.Each(ctx, c.cluster.Pods(corev1.NamespaceAll), func(object runtime.Object) {
			pod := object.(*corev1.Pod)
			pods.set(pod.Namespace+"/"+pod.Name, decide.ObservePod(pod))
		})
		for _, l := range ledgers {
			if err != nil && len(l.policy.Spec.PodFinalizers) > 0 {
				plan.unavailable(l, podKind, err)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	now := time.Now()
	for _, l := range ledgers {
		for _, e := range l.byUID {
			l.census.Learn(e.target)
		}
		for _, e := range l.byUID {
			c.locked(func() { l.decide(e, c.nodes, now) })
		}
		l.policy.ReviewOutage(&l.census, now)
	}
	for _, l := range ledgers {
		plan.add(l, pods, slices.Concat(ledgers, idle), now)
	}
	slices.SortStableFunc(plan.Changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Policy, b.Policy), compareRefs(a.Object, b.Object)) })
	slices.SortStableFunc(plan.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Policy, b.Policy), compareRefs(a.Object, b.Object))
	})
	return &plan, nil
}

// overlay returns an undecided ledger for each policy that would run. Those in unread still lack their targets.
// Those in idle would not run, and matter only because their records protect targets from the rest.
func (c *Controller) overlay(plan *Plan, unsaved []*policy.CleanupPolicy, prune bool) (ledgers, unread, idle []*ledger) {
	sources := map[string]saved{}
	for name, t := range c.trackers {
		sources[name] = t.saved
	}
	pruned := maps.Clone(c.trackers)
	for _, source := range unsaved {
		sources[source.Name] = saved{source: source}
		delete(pruned, source.Name)
	}
	for name, t := range pruned {
		if prune {
			delete(sources, name)
			for e, d := range t.retired {
				plan.Changes = append(plan.Changes, Change{Policy: name, Object: t.ref(e.target), Node: d.Node(), Step: d.Step, Reason: retiredNote.Message})
			}
		}
	}

	for name, from := range sources {
		source, t := *from.source, c.trackers[name]
		if source.UID, source.Spec.DryRun = "", false; t != nil {
			source.UID = t.source.UID
		}
		compiled, err := decide.Compile(&source, c.switched)
		switch err = cmp.Or(from.invalid, err); {
		case err != nil:
			plan.Problems = append(plan.Problems, Problem{Policy: name, Reason: "Invalid", Message: err.Error()})
			idle = append(idle, &ledger{name: name})
			continue
		case c.badSwitch != nil:
			plan.Problems = append(plan.Problems, Problem{Policy: name, Reason: reasonBadSwitch, Message: c.badSwitch.Error()})
			continue
		case compiled.Mode == policy.CleanupDisabled:
			idle = append(idle, &ledger{name: name})
			continue
		}
		l := &ledger{name: name, policy: compiled, byUID: map[string]*entry{}, listed: true, watchedSince: time.Now()}
		if t != nil {
			l.census.Outage = t.census.Outage
		}
		if ledgers = append(ledgers, l); t == nil || !t.listed || !observeAlike(t.policy, compiled) {
			unread = append(unread, l)
			continue
		}
		l.watchedSince = t.watchedSince
		for uid, e := range t.byUID {
			l.byUID[uid] = &entry{target: e.target, unwritten: e.unwritten}
		}
	}
	return ledgers, unread, idle
}

func (c *Controller) read(ctx context.Context, l *ledger) error {
	resource, err := c.resolve(ctx, l.policy)
	if err != nil {
		return err
	}
	_, err = mirror.Each(ctx, c.cluster.Resource(resource), func(object runtime.Object) {
		if target := l.policy.Observe(object.(*unstructured.Unstructured)); target != nil {
			l.byUID[target.UID] = &entry{target: target}
		}
	})
	return err
}
