package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var settle = fleetStep((*fleet).settle, "all settles")

func fleetStep(do func(*fleet), format string, args ...any) step {
	return stepf(func(w *world) { do(w.fleet) }, format, args...)
}

// ruleStep does something with the one rule of a kind, if it exists.
func ruleStep(kind v1alpha1.Kind, do func(*fleet, rule), format string, args ...any) step {
	return fleetStep(func(f *fleet) {
		for _, r := range f.rules[kind].now() {
			do(f, r)
		}
	}, "the "+string(kind)+" "+format, args...)
}

func (f *fleet) applyRule(name string, s spec) {
	earlier, _ := f.find(s.kind, name)
	f.apply(name, s)
	if r, _ := f.find(s.kind, name); r != earlier {
		f.record(r, present)
	}
}

// edit changes the spec that is in force.
func edit(kind v1alpha1.Kind, change func(*spec), what string) step {
	return ruleStep(kind, func(f *fleet, r rule) { change(&r.spec); f.applyRule(r.name, r.spec) }, "is edited: %s", what)
}

// create applies a rule afresh under the name that its kind last had.
func create(s spec) step {
	return fleetStep(func(f *fleet) { f.applyRule(f.names[s.kind], s) }, "apply the %s %s", s.kind, s)
}

func (f *fleet) deleteRule(r rule) {
	f.remove(r.kind, r.name)
	if slices.ContainsFunc(f.replicas[:], (*replica).alive) {
		f.record(r, deleted)
	} else {
		f.record(r, missing)
	}
}

// rename is for a rule that holds nothing back, since deleting the old name would release that.
func (f *fleet) rename(r rule) {
	if len(f.accounts[r.id()].held) == 0 {
		f.names[r.kind] = map[string]string{"x": "y", "y": "x"}[r.name]
		f.applyRule(f.names[r.kind], r.spec)
		f.deleteRule(r)
	}
}

func (f *fleet) beginDeletingCRDOf(r rule) {
	f.beginDeletingCRD(r.kind)
	f.record(r, frozen)
}

func (f *fleet) restoreCRD(kind v1alpha1.Kind) {
	f.awaitFreshSecond()
	f.createCRD(kind)
	f.record(f.accountOf(kind).versions.now().rule, missing)
}

func (f *fleet) accountOf(kind v1alpha1.Kind) *account {
	return f.accounts[string(kind)+"/"+f.names[kind]]
}

// look is the first half of `muster approve`, which reads the hold from the status.
func (f *fleet) look(r rule) {
	if a, hold := f.accounts[r.id()], f.statusOf(r).Hold; hold != nil {
		a.approval = &approval{
			version: len(a.versions.values) - 1, text: fmt.Sprintf("%s/%d/%s", hold.ID, hold.Nodes, hold.Fingerprint),
			nodes: maps.Clone(a.held), lookedAt: time.Now(),
		}
	}
}

// approve is the second half, which writes what was seen, whatever has happened since.
func (f *fleet) approve(r rule) {
	a, resource := f.accounts[r.id()], r.kind.Resource().Resource
	if a.approval != nil {
		a.approval.given, a.held = true, nil
		approved := newObject(f.objects[resource][r.name].json)
		approved.SetAnnotations(map[string]string{"nodemuster.io/approved": a.approval.text})
		f.put(resource, approved)
	}
}

// approveAbsent marks a rule that does not exist as deleted, in the record of each node that names it.
func (f *fleet) approveAbsent(kind v1alpha1.Kind) {
	id := f.accountOf(kind).versions.now().id()
	for name, live := range f.objects["nodes"] {
		if _, named := stateOf(live).record.Rules[id]; named {
			record := *decode[map[string]any]([]byte(stateOf(live).value(recordKey)))
			record["rules"].(map[string]any)[id].(map[string]any)["deleted"] = true
			f.tamper(f.nodes[name], recordKey, string(must(json.Marshal(record))))
		}
	}
}

// restoreNodes deletes every Node, and creates it again as it was, with its old record and a new UID.
func (f *fleet) restoreNodes() {
	f.awaitFreshSecond()
	for _, name := range fleetNames {
		live, hadSlot := f.objects["nodes"][name], f.slots[name]
		f.leave(f.nodes[name])
		f.put("nodes", newObject(live.json))
		f.forgetNode(name)
		assign(&f.slots, name, true, hadSlot)
	}
}

// replaceNode is an autoscaler or a repairer deleting a Node, after which a new one joins. A closed one keeps its slot.
func (f *fleet) replaceNode(n *node) {
	hadSlot, deletedAt, led := f.slots[n.name], time.Now(), f.leaderless() == nil
	f.leave(n)
	f.forgetNode(n.name)
	// The leader notes the slot in the Lease within a second.
	if f.sleep(2 * time.Second); hadSlot && led && !f.disturbedSince(deletedAt.Add(-time.Second)) {
		f.keptSlots[n.name] = deletedAt
	}
	f.join(n)
}

// leaderWillAct reports whether a leader is sure to see a change, and to write what follows from it.
func (f *fleet) leaderWillAct() bool {
	return f.leaderless() == nil && len(f.traps) == 0 && f.staleUntil.Before(time.Now())
}

// removeRecords removes the record of each node that a gate has closed as its spec says. To a planner that never saw the
// record, a node that is newer than the gate looks like one that registered with the taint, which takes no slot.
func (f *fleet) removeRecords(r rule) {
	for name, live := range f.objects["nodes"] {
		if s := stateOf(live); s.has(r.key) && r.selector != mistypedZone {
			if s.created.After(r.created) && !f.leaderWillAct() {
				delete(f.slots, name)
				f.lostSlots[name] = true
			}
			f.updateNode(f.nodes[name], func(object *corev1.Node) { delete(object.Annotations, ownership.RecordAnnotation) })
		}
	}
}

// onNodes does something to each of some nodes, with a pause after each if there is one.
func onNodes(names []string, pause time.Duration, do func(*fleet, *node), what string) step {
	return fleetStep(func(f *fleet) {
		for _, name := range names {
			if do(f, f.nodes[name]); pause > 0 {
				f.sleep(pause)
			}
		}
	}, "the nodes %v %s, %s apart", names, what, pause)
}

func (f *fleet) blind(n *node) { f.report(n, func(h *hardware) { h.gpus, h.nics = 0, 0 }) }

func (f *fleet) breakGPU(n *node) { f.report(n, func(h *hardware) { h.dead = 1 }) }

// canTellFactsFromEdits reports whether the planners can tell that a change in a node is not due to an edit of the label
// rule. While an edit is held, they cannot if it has dropped the node, or if one must start afresh before it sees the change.
func (f *fleet) canTellFactsFromEdits() bool {
	a := f.accountOf(labelRule)
	return len(a.held) == 0 || a.versions.now().selector == zoneLabel && f.leaderWillAct()
}

func (f *fleet) upgrade(n *node) {
	if f.canTellFactsFromEdits() {
		n.kernel++
		f.heartbeat(n)
	}
}

// leaveZone leaves out a node that is held, whose keys would then go for two reasons at once.
func (f *fleet) leaveZone(n *node) {
	if f.canTellFactsFromEdits() && !f.accountOf(labelRule).held[n.name] {
		f.tamper(n, zoneLabel, absent)
	}
}

func (f *fleet) enterZone(n *node) { f.tamper(n, zoneLabel, "true") }

func (f *fleet) mend(n *node) {
	f.report(n, func(h *hardware) { h.gpus, h.dead, h.nics = n.most.gpus, 0, n.most.nics })
}

func (f *fleet) reconnect(n *node) {
	n.silentSince = time.Time{}
	f.connectProbes()
}
