package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// judge sees each of our writes as it is applied. After is nil for a deletion.
func (w *world) judge(q *request, before, after *object) {
	switch {
	case q.resource == "nodes" && w.cloud != nil:
		w.cloud.judgeRecord(after)
	case q.resource == "nodes":
		w.judgeNode(w.nodes[q.name], write{before: stateOf(before), after: stateOf(after)})
	case q.resource == volumes && after != nil:
		w.judgeRecord(before, after)
	case q.resource == volumes, q.resource == claims && after == nil:
		w.judgeDeletion(q)
	case q.resource == "pods" && after == nil:
		w.judgePod(before)
	case q.status:
		w.judgeStatus(q, after)
	default:
		w.failf("%s %s is none of our business", q.Method, q.URL.Path)
	}
}

// judgeLease lets a replica write only a Lease that is its own, free or expired.
func (w *world) judgeLease(q *request) {
	if w.lease == nil {
		return
	}
	holder, lasts := *w.lease.Spec.HolderIdentity, time.Duration(*w.lease.Spec.LeaseDurationSeconds)*time.Second
	// A follower sees renewals to the second.
	if holder != "" && holder != q.from.identity && time.Since(w.lease.Spec.RenewTime.Truncate(time.Second)) < lasts {
		w.failf("guarantee 6: %s wrote the Lease while %s held it", q.from.identity, holder)
	}
}

// judgeStatus is guarantee 7.
func (w *world) judgeStatus(q *request, after *object) {
	status := after.Object["status"].(map[string]any)
	w.logf("  status of %s %s: %v", q.resource, q.name, slices.DeleteFunc([]any{status["nodes"], status["hold"], status["targets"], status["deletions"]}, func(part any) bool { return part == nil }))
	if observed := statusNumber(after, "observedGeneration"); observed != after.GetGeneration() {
		w.failf("guarantee 7: a status of generation %d landed on generation %d", observed, after.GetGeneration())
	}
	if uid := string(after.GetUID()); !q.late {
		if since := time.Since(q.from.statusAt[uid]); since < time.Second {
			w.failf("guarantee 7: a status was written again after %s", since)
		}
		q.from.statusAt[uid] = time.Now()
	}
}

func statusNumber(o *object, path ...string) int64 {
	number, _, _ := unstructured.NestedInt64(o.Object, append([]string{"status"}, path...)...)
	return number
}

// write is one patch to a Node.
type write struct {
	before, after *state
	// changed leaves out the record.
	changed []string
}

// judgeNode accepts a write if something that a planner could have believed calls for it.
func (w *world) judgeNode(n *node, patch write) {
	before, after := patch.before, patch.after
	keys := maps.Clone(before.values)
	maps.Copy(keys, after.values)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if before.value(key) != after.value(key) {
			w.logf("  node %s: %s = %s", n.name, key, after.value(key))
			if key != recordKey {
				patch.changed = append(patch.changed, key)
			}
		}
	}
	if err := patch.checkRecord(); err != nil {
		w.failf("node %s: %v", n.name, err)
	}
	if w.fleet != nil {
		w.fleet.judgeNode(n, patch)
		return
	}
	if w.health != nil {
		w.health.judgeNode(n, patch)
		return
	}
	var fitting []*expectation
	objections := map[string]bool{}
	for _, v := range w.withCounting(w.views(n, before), n, patch) {
		e := expect(v, n, before, nil)
		if err := cmp.Or(patch.checkValues(e), patch.checkOwners(e), w.checkOrder(patch, e), w.checkBudgets(patch, e)); err != nil {
			objections[err.Error()] = true
		} else {
			fitting = append(fitting, e)
		}
	}
	if len(fitting) == 0 {
		w.failf("node %s: the last write is wrong, whatever the planner believed: %s", n.name, strings.Join(slices.Sorted(maps.Keys(objections)), "; or "))
		return
	}
	w.learn(n, patch, fitting)
}

// checkRecord is what must hold whatever the rules are.
func (p write) checkRecord() error {
	if p.before.damaged || p.after.damaged {
		if p.before.value(recordKey) != p.after.value(recordKey) {
			return errors.New("guarantee 4: a record was damaged, or a damaged one was overwritten")
		}
		return nil
	}
	if p.after.baseline(gpuModel) < p.before.baseline(gpuModel) || p.after.baseline(nicModel) < p.before.baseline(nicModel) {
		return errors.New("guarantee 5: the baseline fell")
	}
	for key := range p.after.values {
		if (p.before.isOurs(key) || slices.Contains(p.changed, key)) && !p.after.isOurs(key) {
			return fmt.Errorf("guarantee 3: %s is on the node and not in its record", key)
		}
	}
	return nil
}

func (p write) checkValues(e *expectation) error {
	for _, key := range p.changed {
		if !e.allows(key, p.after.value(key)) {
			return fmt.Errorf("%s must be one of %q", key, e.values(key))
		}
	}
	return nil
}

func (p write) checkOwners(e *expectation) error {
	for id, entry := range p.after.record.Rules {
		for _, key := range entry.Keys {
			if p.before.lists(id, key) {
				continue
			}
			i := slices.IndexFunc(e.rules(), func(r rule) bool { return r.id() == id })
			switch {
			case i < 0 || e.rules()[i].dryRun:
				return fmt.Errorf("guarantee 8: %s is not enforced, and took %s", id, key)
			case e.isForeign(key) && !isTaint(key) && !e.rules()[i].takeOver:
				return fmt.Errorf("guarantee 4: %s adopted another party's %s", id, key)
			}
		}
	}
	return nil
}

func isTaint(key string) bool { return strings.HasPrefix(key, "taint:") }

// checkOrder is guarantee 3: by the time that anything is published or opened, all is published and closed.
// A key that another party has just changed is excused, since the next write repairs it.
func (w *world) checkOrder(p write, e *expectation) error {
	if !slices.ContainsFunc(p.changed, func(key string) bool { return !isTaint(key) || !p.after.has(key) }) {
		return nil
	}
	for key := range e.allowed {
		excused := isTaint(key) && p.after.has(key) || !e.node.tampered[key].Before(w.horizon)
		if !excused && !e.allows(key, p.after.value(key)) {
			return fmt.Errorf("guarantee 3: %s must be one of %q by then", key, e.values(key))
		}
	}
	return nil
}

// disrupts reports whether the write has this gate close a node in use.
func (p write) disrupts(e *expectation, r rule) bool {
	return !e.mayBeOverridden(r) && !p.before.has(r.key) && p.after.has(r.key) && p.after.gate(r).Closed != nil && !e.wasClosed(r) && e.inUse(r)
}

func (w *world) checkBudgets(p write, e *expectation) error {
	for _, r := range e.gates {
		// A write may be applied after maxUnavailable has been removed and other nodes have been closed.
		versions := slices.Concat(w.rules[v1alpha1.KindReadinessRule].values[e.moment[2]:]...)
		lifted := slices.ContainsFunc(versions, func(later rule) bool { return later.uid == r.uid && later.limit == 0 })
		if !lifted && p.disrupts(e, r) && w.countNodes(func(n *node, s *state) bool {
			return n != e.node && n.disrupted[r.uid] && s.gate(r).Closed != nil
		}) >= r.limit {
			return fmt.Errorf("%s is past its maxUnavailable", r.id())
		}
	}
	return nil
}

func (w *world) countNodes(counts func(*node, *state) bool) (count int) {
	for name, object := range w.objects["nodes"] {
		if counts(w.nodes[name], stateOf(object)) {
			count++
		}
	}
	return count
}

// learn keeps what holds under every view that fits the write.
func (w *world) learn(n *node, p write, fitting []*expectation) {
	always := func(holds func(*expectation) bool) bool {
		return !slices.ContainsFunc(fitting, func(e *expectation) bool { return !holds(e) })
	}
	reached, gpus := fitting[0].moment, fitting[0].hardware.gpus
	for _, e := range fitting {
		for i := range reached {
			reached[i] = min(reached[i], e.moment[i])
		}
		gpus = min(gpus, e.hardware.gpus)
	}
	n.reached = reached

	rulesCertain := w.rules[v1alpha1.KindLabelRule].certain() && w.rules[v1alpha1.KindReadinessRule].certain()
	for _, r := range w.rules[v1alpha1.KindReadinessRule].now() {
		closed, kept := p.after.gate(r).Closed != nil, n.anchors[r.uid]
		disrupts := always(func(e *expectation) bool {
			return slices.ContainsFunc(e.gates, func(version rule) bool { return version.uid == r.uid && p.disrupts(e, version) })
		})
		assign(&n.disrupted, r.uid, true, closed && (n.disrupted[r.uid] || disrupts))
		if !closed {
			kept.closed = 0
		}
		if rulesCertain && r.enforces() && always((*expectation).known) {
			if r.selector == gpuLabel && always(func(e *expectation) bool { return e.selectsByHardware(r) }) {
				kept.selected = 1
			}
			if closed && r.expression == allRespond && always(func(e *expectation) bool { return e.hardware.dead > 0 }) && p.before.gate(r).Closed == nil {
				kept.closed = gpus
			}
		}
		assign(&n.anchors, r.uid, kept, true)
	}
}

// selectsByHardware reports whether the gate selects the node by a label that would go with its last GPU.
func (e *expectation) selectsByHardware(gate rule) bool {
	return e.hardware.gpus > 0 && e.allows(gate.selector, "true") && !e.isForeign(gate.selector) &&
		slices.ContainsFunc(e.labelRules, func(r rule) bool {
			return r.key == gate.selector && r.expression == hasGPU && r.selector == "" && r.enforces()
		})
}
