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

	// mu guards what follows. It is taken before the Controller's lock.
	mu sync.Mutex
	// saved and the next three are keyed by rule ID.
	saved map[string]*savedRule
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
		phases: map[v1alpha1.Kind]cache.Phase{}, pods: map[string]*corev1.Pod{},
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
	watches.Go(func() { w.recheckPlacement(ctx) })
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
	// Decode fills in the metadata even if it fails, and Compile reports a bad spec.
	next, _ := v1alpha1.Decode[savedRule](object)
	w.mu.Lock()
	earlier := w.saved[id] // Only this kind's watch, which is our caller, changes it.
	w.mu.Unlock()
	sameObject := earlier != nil && earlier.Meta.UID == next.Meta.UID
	sameSpec := sameObject && earlier.Meta.Generation == next.Meta.Generation
	if sameSpec {
		next.Rule = earlier.Rule
	} else if next.Rule = node.Compile(kind, object, w.allowed); next.Rule.Err != nil {
		slog.Warn("a rule does not compile, so what it owns is frozen", "rule", id, "error", next.Rule.Err)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.statuses.Touch(id)
	w.nodes.Budget.SetStored(id, next.storedHold())
	if w.saved[id] = next; sameSpec {
		return
	}
	next.Rule.Edited = !next.tookEffect()
	if sameObject {
		next.Rule.Seen, next.Rule.HadClosedNodes = earlier.Rule.Seen, earlier.Rule.HadClosedNodes
		next.Rule.NoteUneditedValues(earlier.Rule, earlier.tookEffect() && earlier.Rule.Err == nil)
	} else if next.Rule.HadClosedNodes = ptr.Deref(next.Status.ClosedNodes, 0) > 0; w.phases[kind] == cache.Synced {
		next.Rule.Seen = time.Now()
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
	var rules []*node.Rule
	for _, saved := range w.saved {
		if w.phases[saved.Rule.Kind] == cache.Synced {
			rules = append(rules, saved.Rule)
		}
	}
	w.nodes.SetRules(node.NewRules(rules, options))
}
