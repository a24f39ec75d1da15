package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/wake"
	"github.com/nodemuster/nodemuster/services/planner/budget"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// RuleWatcher watches the policies that select nodes. It compiles them for the Controller, and writes the Controller's
// totals to their statuses.
type RuleWatcher struct {
	env      reconcile.Env
	nodes    *Controller
	allowed  ownership.AllowedDomains
	statuses *reconcile.StatusWriter[v1alpha1.ReadinessRuleStatus]
	// probesDueAt is the time by which every live probe should have connected to this planner.
	probesDueAt     time.Time
	progressLimiter *rate.Limiter
	dryRunLimiter   *rate.Limiter
	// compile wakes compilePostponed, and placementDue wakes checkPlacement.
	compile, placementDue wake.Signal

	// mu guards what follows. It is taken before the Controller's lock.
	mu sync.Mutex
	// saved and the next four are keyed by rule ID.
	saved map[string]*savedRule
	// postponed has the dry runs whose spec is waiting to be compiled. Any earlier version is still in saved.
	postponed map[string]*policy
	// recentlyDeleted has the rules that have just gone, and deleted has when each of those that were deleted on purpose did.
	recentlyDeleted map[string]*node.Rule
	deleted         map[string]time.Time
	// warned has the limit that each rule's last Warning Event was about.
	warned map[string]string
	// phases has an entry for each kind that the API server has answered about.
	phases map[v1alpha1.Kind]cache.Phase
	// pods has the pod template of each component, or nil if it has no readable Deployment. A component has no entry
	// until the API server has answered.
	pods map[string]*corev1.Pod
	// placementWarnings has an entry, which is usually empty, for each gate that has been checked against those pods.
	placementWarnings map[*node.Rule]string
}

// savedRule is a policy of any kind that selects nodes, as it is stored in the cluster.
type savedRule struct {
	Meta metav1.ObjectMeta `json:"metadata"`
	// Status uses the gate's type for every kind. That type is a superset of the others, and its extra fields are
	// omitted when they are unset.
	Status v1alpha1.ReadinessRuleStatus `json:"status"`
	// Rule is the compiled spec.
	Rule *node.Rule `json:"-"`
}

// NewRuleWatcher returns a RuleWatcher. Reconnecting is how long probes may take to find a planner that has just started.
func NewRuleWatcher(nodes *Controller, allowed ownership.AllowedDomains, reconnecting time.Duration) *RuleWatcher {
	w := &RuleWatcher{
		env: nodes.env, nodes: nodes, allowed: allowed, probesDueAt: time.Now().Add(reconnecting), progressLimiter: rate.NewLimiter(progressPerSecond, progressPerSecond),
		saved: map[string]*savedRule{}, recentlyDeleted: map[string]*node.Rule{}, deleted: map[string]time.Time{}, warned: map[string]string{},
		dryRunLimiter: rate.NewLimiter(dryRunBytes, dryRunBytes), compile: wake.NewSignal(), postponed: map[string]*policy{},
		phases: map[v1alpha1.Kind]cache.Phase{}, pods: map[string]*corev1.Pod{}, placementDue: wake.NewSignal(),
	}
	w.statuses = reconcile.NewStatusWriter(w.env.Queue, w.report)
	return w
}

// TotalsChanged marks a rule's status as needing an update.
func (w *RuleWatcher) TotalsChanged(id string) { w.statuses.Touch(id) }

// Run watches until ctx ends.
func (w *RuleWatcher) Run(ctx context.Context) {
	var watches sync.WaitGroup
	for _, kind := range node.Kinds() {
		watches.Go(func() {
			cache.Watch(ctx, w.env.Cluster.Resource(kind.Resource()), cache.Handler[*unstructured.Unstructured]{
				Prune: func(object runtime.Object) *unstructured.Unstructured { return object.(*unstructured.Unstructured) },
				Set:   func(_ string, object *unstructured.Unstructured) { w.set(kind, object) },
				Delete: func(name string) {
					rule := w.delete(ownership.RuleID(kind, name))
					watches.Go(func() { w.finishDeletion(ctx, rule) })
				},
				Listed: func(state cache.State) { w.listed(kind, state) },
			})
		})
	}
	for _, component := range components {
		watches.Go(func() { w.watchDeployment(ctx, component) })
	}
	watches.Go(func() { w.checkPlacement(ctx) })
	watches.Go(func() { w.compilePostponed(ctx) })
	watches.Go(func() { w.awaitProbes(ctx) })
	watches.Wait()
}

// awaitProbes tells the budget once every live probe has had time to connect.
func (w *RuleWatcher) awaitProbes(ctx context.Context) {
	if !sleep(ctx, time.Until(w.probesDueAt)) {
		return
	}
	w.nodes.Budget.StopAwaitingProbes()
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range w.saved {
		w.statuses.Touch(id)
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// set handles a new version of a policy. It compiles the policy only if the spec has changed, because most versions
// differ only in their status.
func (w *RuleWatcher) set(kind v1alpha1.Kind, object *unstructured.Unstructured) {
	id := ownership.RuleID(kind, object.GetName())
	given := &policy{kind: kind, object: object}
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier, waiting := w.saved[id], w.postponed[id]
	if waiting != nil {
		given.seen = waiting.seen
	} else if w.phases[kind] == cache.Synced {
		given.seen = time.Now()
	}
	switch {
	case earlier != nil && earlier.Meta.UID == object.GetUID() && earlier.Meta.Generation == object.GetGeneration():
		w.store(id, given, earlier.Rule)
	case w.postpones(id, object, earlier):
		w.postponed[id] = given
		if w.compile.Notify(); waiting == nil {
			w.publish()
		}
	default:
		w.mu.Unlock()
		rule := node.Compile(kind, object, w.allowed)
		w.mu.Lock()
		w.store(id, given, rule)
	}
}

// store saves a policy with its compiled spec, and publishes that if it is new. The caller holds the lock.
func (w *RuleWatcher) store(id string, given *policy, rule *node.Rule) {
	// Decode fills in the metadata even if it fails, and Compile reports a bad spec.
	next, _ := v1alpha1.Decode[savedRule](given.object)
	earlier := w.saved[id]
	next.Rule, w.saved[id] = rule, next
	delete(w.postponed, id)
	defer w.statuses.Touch(id)
	w.nodes.Budget.SetStored(id, next.storedHold())
	if earlier != nil && earlier.Rule == rule {
		return
	}
	if rule.Err != nil {
		slog.Warn("a rule does not compile, so what it owns is frozen", "rule", id, "error", rule.Err)
	}
	rule.Edited = !next.tookEffect()
	if earlier != nil && earlier.Meta.UID == next.Meta.UID {
		rule.Seen, rule.HadClosedNodes = earlier.Rule.Seen, earlier.Rule.HadClosedNodes
		rule.NoteUneditedValues(earlier.Rule, earlier.tookEffect() && earlier.Rule.Err == nil)
	} else {
		rule.Seen, rule.HadClosedNodes = given.seen, ptr.Deref(next.Status.ClosedNodes, 0) > 0
	}
	w.publish()
}

func (s *savedRule) statusIsCurrent() bool { return s.Status.ObservedGeneration == s.Meta.Generation }

// tookEffect reports whether the status says that the spec has been applied to the fleet.
func (s *savedRule) tookEffect() bool {
	return s.statusIsCurrent() && !s.Status.EditPending && !s.Rule.DryRun
}

func (s *savedRule) storedHold() budget.Stored {
	stored := budget.Stored{Rule: s.Rule, Approved: v1alpha1.ApprovedHold(s.Meta.Annotations)}
	if s.statusIsCurrent() {
		stored.Hold = ptr.Deref(s.Status.Hold, v1alpha1.Hold{})
	}
	return stored
}

// listed handles the result of listing a kind. If the kind cannot be listed, the keys that its rules own are left as
// they are, because the rules are unknown or may have been edited.
func (w *RuleWatcher) listed(kind v1alpha1.Kind, state cache.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if state.Phase == w.phases[kind] {
		return
	}
	if state.Unavailable() {
		slog.Warn("cannot list a kind of policy, so what its rules own is frozen; is its CRD installed, and may the planner list it?", "kind", kind, "error", state.Err)
	}
	w.phases[kind] = state.Phase
	w.publish()
}

// publish gives the Controller the rules, once the API server has answered about every kind.
func (w *RuleWatcher) publish() {
	if len(w.phases) < len(node.Kinds()) {
		return
	}
	options := node.Options{Allowed: w.allowed, RecentlyDeleted: slices.Collect(maps.Keys(w.recentlyDeleted)), Deleted: sets.KeySet(w.deleted)}
	for kind, phase := range w.phases {
		if phase != cache.Synced {
			options.UnlistedKinds = append(options.UnlistedKinds, kind)
		}
	}
	options.Uncompiled = slices.Collect(maps.Keys(w.postponed))
	var rules []*node.Rule
	for _, saved := range w.saved {
		if w.phases[saved.Rule.Kind] == cache.Synced {
			rules = append(rules, saved.Rule)
		}
	}
	w.nodes.SetRules(node.NewRules(rules, options))
	w.placementDue.Notify()
}
