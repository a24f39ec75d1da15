package model

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

// staleFor is how long a decision may outlast its grounds when there is no fault. A deleted rule's keys stay for 2 s, and
// a write that meets conflicts is retried for less than one.
const staleFor = 3 * time.Second

// world is one history under way: the cluster, the truth about it, and the programs under test.
type world struct {
	t *testing.T
	// mu guards all of the world. A step holds it, except while it waits.
	mu sync.Mutex
	store

	lease                      *coordinationv1.Lease
	renewals, expiries, writes int
	traps                      []trap
	replicas                   [2]*replica

	nodes   map[string]*node
	targets map[string]*target
	// rules has each kind's, oldest first.
	rules map[v1alpha1.Kind]*timeline[[]rule]

	// fleet judges the writes to Nodes in the histories of guarantee 11, and is nil in the others.
	fleet *fleet
	// health does the same in the histories of faults.
	health *health
	// cloud is the account on AWS in the histories of ENIs, and is nil in the others.
	cloud *cloud
	// terms counts each start of a planner and each change of leader, and lastTerm is when the last of those was.
	terms    int
	lastTerm time.Time

	// Until staleUntil a cache may lag or a write be under way. Nothing replaced before horizon is still believed.
	staleUntil, horizon time.Time
	// recoveredBy is when the faults so far stop being an excuse.
	recoveredBy time.Time

	// recovered is set once the waits that follow an outage have had time to end.
	recovered bool

	// overriddenUntil is when the last brief override ends.
	overriddenUntil time.Time

	// closedNodesDeleted has when each Node that a gate had closed was deleted.
	closedNodesDeleted []time.Time

	began, lastCreation time.Time
	journal             []string
	violation           string
}

func newWorld(t *testing.T, names []string) *world {
	w := &world{t: t, began: time.Now(), horizon: time.Now(), nodes: map[string]*node{}, targets: map[string]*target{}, rules: map[v1alpha1.Kind]*timeline[[]rule]{}}
	w.store = store{objects: map[string]map[string]*object{}, changed: sync.NewCond(&w.mu)}
	for _, kind := range kinds {
		w.rules[kind] = &timeline[[]rule]{}
		w.rules[kind].add(nil)
		w.createCRD(kind)
	}
	for _, name := range names {
		h := hardware{complete: true, gpus: 2, nics: 3}
		w.nodes[name] = &node{name: name, ready: true, most: h, feed: report.NewFeed(h.inventory()), tampered: map[string]time.Time{}}
		w.nodes[name].reports.add(h)
		w.targets[name] = &target{}
	}
	return w
}

func (w *world) logf(format string, args ...any) {
	if w.violation == "" {
		w.journal = append(w.journal, fmt.Sprintf("%8.3f  ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

// failf keeps the first violation, with all that led to it.
func (w *world) failf(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf(format, args...) + "\n" + strings.Join(w.journal, "\n")
	}
}

func (w *world) unlocked(do func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	do()
}

// trouble notes for how long a fault may leave a planner misinformed, and may delay it.
func (w *world) trouble(stale, delay time.Duration) {
	extend := func(until *time.Time, by time.Duration) {
		if end := time.Now().Add(by); end.After(*until) {
			*until = end
		}
	}
	extend(&w.staleUntil, stale)
	extend(&w.recoveredBy, delay)
}

// sleep lets the programs run until they are idle, and then rules out what they can no longer believe.
func (w *world) sleep(length time.Duration) {
	if w.fleet != nil {
		w.fleet.observe()
	}
	w.unlocked(func() {
		time.Sleep(length)
		synctest.Wait()
	})
	horizon := time.Now().Add(-staleFor)
	if horizon.Before(w.staleUntil) {
		return
	}
	w.horizon = horizon
	for _, rules := range w.rules {
		rules.forget(horizon)
	}
	for _, n := range w.nodes {
		if n.silentSince.IsZero() && !w.anyDeaf() {
			n.reports.forget(horizon)
		}
	}
}

// awaitFreshSecond gives each Node and rule a creation time of its own, so that it is always clear which is older.
func (w *world) awaitFreshSecond() {
	w.sleep(max(0, time.Until(w.lastCreation.Add(time.Second))))
	w.lastCreation = time.Now().Truncate(time.Second)
}

func (w *world) find(kind v1alpha1.Kind, name string) (rule, bool) {
	for _, r := range w.rules[kind].now() {
		if r.name == name {
			return r, true
		}
	}
	return rule{}, false
}

// apply creates a rule, or edits it.
func (w *world) apply(name string, s spec) {
	earlier, exists := w.find(s.kind, name)
	if exists && earlier.spec == s {
		return
	}
	if !exists {
		w.awaitFreshSecond()
	}
	resource := s.kind.Resource().Resource
	next := newObject(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "generation": 1}, "spec": %s}`, v1alpha1.GroupVersion, s.kind, name, s))
	if live := w.objects[resource][name]; exists {
		next.SetGeneration(live.GetGeneration() + 1)
		next.SetAnnotations(live.GetAnnotations())
		assign(&next.Object, "status", live.Object["status"], live.Object["status"] != nil)
	}
	w.put(resource, next)
	w.setRules(s.kind, name, rule{s, name, string(next.GetUID()), next.GetCreationTimestamp().Time})
}

func (w *world) remove(kind v1alpha1.Kind, name string) {
	if _, exists := w.find(kind, name); exists {
		w.delete(kind.Resource().Resource, name)
		w.setRules(kind, name)
	}
}

func (w *world) setRules(kind v1alpha1.Kind, name string, replacement ...rule) {
	rules := slices.DeleteFunc(slices.Clone(w.rules[kind].now()), func(r rule) bool { return r.name == name })
	rules = append(rules, replacement...)
	slices.SortFunc(rules, func(a, b rule) int { return a.created.Compare(b.created) })
	w.rules[kind].add(rules)
	if kind == v1alpha1.KindCleanupPolicy {
		w.forgetOutage()
	}
	if kind == v1alpha1.KindLabelRule || kind == v1alpha1.KindReadinessRule {
		for _, n := range w.nodes {
			n.anchors = nil
		}
	}
}
