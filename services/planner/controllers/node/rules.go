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

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// deletionGracePeriod is how long a deleted rule's keys stay on the nodes, so that deleting a rule and then creating
// its replacement leaves no gap.
const deletionGracePeriod = 2 * time.Second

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
	// saved and recentlyDeleted are keyed by rule ID.
	saved           map[string]*savedRule
	recentlyDeleted map[string]*time.Timer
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
		saved: map[string]*savedRule{}, recentlyDeleted: map[string]*time.Timer{}, phases: map[v1alpha1.Kind]cache.Phase{}, pods: map[string]*corev1.Pod{},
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
				Prune:  func(object runtime.Object) *unstructured.Unstructured { return object.(*unstructured.Unstructured) },
				Set:    func(_ string, object *unstructured.Unstructured) { w.set(kind, object) },
				Delete: func(name string) { w.delete(ownership.RuleID(kind, name)) },
				Listed: func(state cache.State) { w.listed(kind, state) },
			})
		})
	}
	for _, component := range components {
		watches.Go(func() { w.watchDeployment(ctx, component) })
	}
	watches.Go(func() { w.recheckPlacement(ctx) })
	watches.Wait()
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
	if w.saved[id] = next; sameSpec {
		return
	}
	if sameObject {
		next.Rule.Seen = earlier.Rule.Seen
	} else if w.phases[kind] == cache.Synced {
		next.Rule.Seen = time.Now()
	}
	w.publish()
}

func (w *RuleWatcher) delete(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.saved, id)
	w.statuses.Forget(id)
	var timer *time.Timer
	timer = time.AfterFunc(deletionGracePeriod, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.recentlyDeleted[id] == timer {
			delete(w.recentlyDeleted, id)
			w.publish()
		}
	})
	w.recentlyDeleted[id] = timer
	w.publish()
}

// listed handles the result of listing a kind. If the kind cannot be listed, the keys that its rules own are left as
// they are, because the rules are unknown or may have been edited.
//
// A kind whose CRD was deleted after it synced is an exception, because the watch has shown the deletion of each of its
// rules.
func (w *RuleWatcher) listed(kind v1alpha1.Kind, state cache.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if before := w.phases[kind]; state.Phase == before || before == cache.Synced && state.Phase == cache.Missing {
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
	options := node.Options{Allowed: w.allowed, RecentlyDeleted: slices.Collect(maps.Keys(w.recentlyDeleted))}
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
