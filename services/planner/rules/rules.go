// Package rules watches the policies that select nodes, hands them compiled to
// the fleet, and reports the fleet's totals back in their statuses.
package rules

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/fleet"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// linger is how long a deleted rule's keys wait for a successor, so that
// deleting a rule and then creating its replacement leaves no gap.
const linger = 2 * time.Second

// Config connects a Watcher.
type Config struct {
	Client dynamic.Interface
	// Namespace is the install's.
	Namespace string
	Allowed   policy.AllowedDomains
	Fleet     *fleet.Fleet
	Queue     *dispatch.Queue
	// Reconnecting is how long probes may take to find a planner that has just started.
	Reconnecting time.Duration
}

// Watcher keeps the fleet's rules, and their statuses, current.
type Watcher struct {
	config   Config
	statuses *status.Writer[policy.ReadinessRuleStatus]
	// reconnected is when probes have had their time.
	reconnected time.Time
	progress    *rate.Limiter

	mu        sync.Mutex
	objects   map[string]*object
	lingering map[string]*time.Timer
	// listed has an entry for each kind that the API server has answered about: false if it refused.
	listed map[policy.Kind]bool
	// pods has an entry for each component whose Deployment the API server has answered about: nil if there is none.
	pods map[string]*corev1.Pod
}

// NewWatcher returns a Watcher. Run starts it.
func NewWatcher(config Config) *Watcher {
	w := &Watcher{
		config: config, reconnected: time.Now().Add(config.Reconnecting), progress: rate.NewLimiter(progressPerSecond, progressPerSecond),
		objects: map[string]*object{}, lingering: map[string]*time.Timer{}, listed: map[policy.Kind]bool{}, pods: map[string]*corev1.Pod{},
	}
	w.statuses = status.NewWriter(config.Queue, w.report)
	return w
}

// Counted says that a rule's totals have changed.
func (w *Watcher) Counted(id string) { w.statuses.Touch(id) }

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var mirrors sync.WaitGroup
	for kind, read := range kinds {
		mirrors.Go(func() {
			collection := refusable{w.config.Client.Resource(kind.Resource()), func(err error) { w.freeze(kind, err) }}
			mirror.Run(ctx, collection, mirror.Handler[*object]{
				Prune:  func(raw runtime.Object) *object { return read(kind, raw) },
				Set:    func(name string, next *object) { w.set(record.RuleID(kind, name), next) },
				Delete: func(name string) { w.delete(record.RuleID(kind, name)) },
				Synced: func(err error) { w.synced(kind, err) },
			})
		})
	}
	for _, component := range components {
		mirrors.Go(func() { w.watchDeployment(ctx, component) })
	}
	mirrors.Go(func() { w.recheckPlacement(ctx) })
	mirrors.Wait()
}

func (w *Watcher) set(id string, next *object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.statuses.Touch(id)
	earlier := w.objects[id]
	w.objects[id] = next
	same := earlier != nil && earlier.meta.UID == next.meta.UID
	if same && earlier.meta.Generation == next.meta.Generation {
		next.rule, next.compile = earlier.rule, nil
		return
	}
	next.rule, next.compile = next.compile(w.config.Allowed), nil
	if same {
		next.rule.Seen = earlier.rule.Seen
	} else if w.listed[next.kind] {
		next.rule.Seen = time.Now()
	}
	if next.rule.Err != nil {
		slog.Warn("a rule does not compile, so what it owns is frozen", "rule", id, "error", next.rule.Err)
	}
	w.publish()
}

func (w *Watcher) delete(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.objects, id)
	w.statuses.Forget(id)
	var timer *time.Timer
	timer = time.AfterFunc(linger, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.lingering[id] == timer {
			delete(w.lingering, id)
			w.publish()
		}
	})
	w.lingering[id] = timer
	w.publish()
}

// refusable reports each listing that is forbidden. A mirror's own report does not tell that from a
// forbidden watch, which it makes up for by listing again every few seconds.
type refusable struct {
	dynamic.ResourceInterface

	refused func(error)
}

func (r refusable) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := r.ResourceInterface.List(ctx, options)
	if apierrors.IsForbidden(err) {
		r.refused(err)
	}
	return list, err
}

// freeze stops enforcing a kind that may no longer be listed, because its rules may since have been edited.
func (w *Watcher) freeze(kind policy.Kind, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listed[kind] {
		slog.Warn("may no longer list a kind of policy, so what its rules own is frozen", "kind", kind, "error", err)
		w.listed[kind] = false
		w.publish()
	}
}

// synced leaves a kind as it is when a later listing fails.
func (w *Watcher) synced(kind policy.Kind, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	listed, answered := w.listed[kind]
	switch {
	case err == nil && !listed:
	case mirror.IsLasting(err) && !answered:
		slog.Warn("cannot list a kind of policy, so what its rules own is frozen; is its CRD installed, and may the planner list it?", "kind", kind, "error", err)
	default:
		return
	}
	w.listed[kind] = err == nil
	w.publish()
}

func (w *Watcher) publish() {
	if len(w.listed) < len(kinds) {
		return
	}
	options := decide.Options{Allowed: w.config.Allowed, Lingering: slices.Collect(maps.Keys(w.lingering))}
	for kind, listed := range w.listed {
		if !listed {
			options.Unlisted = append(options.Unlisted, kind)
		}
	}
	var rules []*decide.Rule
	for _, known := range w.objects {
		if w.listed[known.kind] {
			rules = append(rules, known.rule)
		}
	}
	w.config.Fleet.SetRules(decide.NewRules(rules, options))
}
