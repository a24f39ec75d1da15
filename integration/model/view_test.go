package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// reportTTL is how long a probe's last report stands.
const reportTTL = 5 * time.Minute

// timeline is every value that something has had. Caches lag, so a planner may believe any from oldest on.
type timeline[T any] struct {
	values []T
	since  []time.Time
	oldest int
}

func (l *timeline[T]) add(value T) {
	l.values, l.since = append(l.values, value), append(l.since, time.Now())
}

func (l *timeline[T]) now() T { return l.values[len(l.values)-1] }

func (l *timeline[T]) changedAt() time.Time { return l.since[len(l.since)-1] }

func (l *timeline[T]) believable() []T { return l.values[l.oldest:] }

func (l *timeline[T]) certain() bool { return l.oldest == len(l.values)-1 }

// forget drops what was replaced before a time.
func (l *timeline[T]) forget(before time.Time) {
	for !l.certain() && l.since[l.oldest+1].Before(before) {
		l.oldest++
	}
}

// view is one thing that a planner could believe about a node.
type view struct {
	labelRules, pools, gates []rule
	hardware                 hardware
	// recentlyDeleted are deleted rules whose keys still wait for a successor.
	recentlyDeleted []string
	// withheld are keys that stay as they are for now, because their removal waits for the fleet to be counted.
	withheld []string
	// horizon is the earliest that the decision can have been made.
	horizon time.Time
	// moment is where in each timeline the view stands.
	moment moment
}

// moment indexes the label rules, pools, gates and reports.
type moment [4]int

// memory is what the oracle has learnt from the writes to one Node.
type memory struct {
	// reached is how far the writes have shown the planners to have got. Going back from there is a flicker.
	reached moment
	// closedAt is when a write last added a taint.
	closedAt time.Time
	// anchors is keyed by a gate's UID.
	anchors map[string]anchor
	// disrupted has the UIDs of the gates that closed the node while it was in use.
	disrupted map[string]bool
}

// anchor is how many GPUs a node had when a gate selected it, and when the gate closed it. With fewer, both stand.
type anchor struct{ selected, closed int }

// views lists what a planner could believe. A planner that has just started believes no report.
func (w *world) views(n *node, s *state) (views []view) {
	labelRules, pools, gates := w.rules[v1alpha1.KindLabelRule], w.rules[v1alpha1.KindDevicePool], w.rules[v1alpha1.KindReadinessRule]
	expired := !n.silentSince.IsZero() && w.horizon.Sub(n.silentSince) > reportTTL
	for l := max(labelRules.oldest, n.reached[0]); l < len(labelRules.values); l++ {
		for p := max(pools.oldest, n.reached[1]); p < len(pools.values); p++ {
			for g := max(gates.oldest, n.reached[2]); g < len(gates.values); g++ {
				v := view{labelRules: labelRules.values[l], pools: pools.values[p], gates: gates.values[g], horizon: w.horizon}
				for _, v.recentlyDeleted = range subsets(w.mayBeRecentlyDeleted(v, s)) {
					v.moment, v.hardware = moment{l, p, g, n.reached[3]}, hardware{}
					views = append(views, v)
					for h := max(n.reports.oldest, n.reached[3]); h < len(n.reports.values) && !expired; h++ {
						v.moment[3], v.hardware = h, n.reports.values[h]
						views = append(views, v)
					}
				}
			}
		}
	}
	return views
}

// withCounting adds, for a write that closes a gate, the views in which some removals are left for a later write. A gate
// does not wait for the fleet to be counted, and the patches that follow from the same decision do not either. Any other
// write does, and so is whole.
func (w *world) withCounting(views []view, n *node, p write) (all []view) {
	if slices.ContainsFunc(p.changed, func(key string) bool { return isTaint(key) && p.after.has(key) }) {
		n.closedAt = time.Now()
	}
	var ours []string
	if !n.closedAt.Before(w.horizon) {
		ours = slices.DeleteFunc([]string{gpuLabel, tierLabel, poolResource, poolList}, func(key string) bool { return !p.before.isOurs(key) })
	}
	for _, v := range views {
		for _, v.withheld = range subsets(ours) {
			all = append(all, v)
		}
	}
	return all
}

func (v view) rules() []rule { return slices.Concat(v.labelRules, v.pools, v.gates) }

func (w *world) mayBeRecentlyDeleted(v view, s *state) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.record.Rules)), func(id string) bool {
		kind, _, _ := strings.Cut(id, "/")
		return w.rules[v1alpha1.Kind(kind)].certain() || slices.ContainsFunc(v.rules(), func(r rule) bool { return r.id() == id })
	})
}

func subsets(items []string) [][]string {
	all := [][]string{nil}
	for _, item := range items {
		for _, without := range all {
			all = append(all, append(slices.Clone(without), item))
		}
	}
	return all
}
