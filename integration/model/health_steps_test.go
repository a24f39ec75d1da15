package model

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func healthStep(do func(*health), format string, args ...any) step {
	return stepf(func(w *world) { do(w.health) }, format, args...)
}

// event makes a step that befalls one node, after which its probe reports.
func (on stepOn) event(do func(*health, *node, *healthRecord), format string, args ...any) step {
	return on(func(w *world, n *node) { do(w.health, n, w.health.records[n.name]); w.health.publish(n) }, format, args...)
}

func (h *health) publish(n *node) {
	r := h.records[n.name]
	r.scan()
	r.takeReportIn()
	n.feed.Publish(r.inventory())
}

func beginHealth(label spec) step {
	return stepf(func(w *world) {
		h := &health{world: w, label: label, records: map[string]*healthRecord{}}
		w.health = h
		for _, name := range nodeNames {
			h.records[name] = &healthRecord{knowledge: newKnowledge(newServer(0)), settled: standing{condition: absent}}
			h.publish(w.nodes[name])
			w.join(w.nodes[name])
		}
		w.apply("x", label)
	}, "the nodes join, under the LabelRule %s", label)
}

// reboot ends the log's faults, and wakes every device. If there is an oldXid, the probe starts long after that line.
func (h *health) reboot(n *node, r *healthRecord, oldXid bool) {
	r.boot++
	r.lines, r.xid, r.firstNewLine = 1, either[uint64](oldXid, 1, 0), either[uint64](oldXid, 2, 0)
	for i := range r.devices {
		d := &r.devices[i]
		d.asleep, d.unreadable, d.held = false, false, false
	}
	r.logFrom, r.acceptedLine, r.fatalXid = r.firstNewLine, 0, false
	n.boot = r.boot
	h.heartbeat(n)
}

// accept takes the machine as it is seen now. What is remembered of a device that cannot be seen in full still stands.
func (h *health) accept(n *node, r *healthRecord) {
	earlier := r.knowledge
	r.knowledge = knowledge{server: r.server, logFrom: r.logFrom, acceptedLine: r.lines}
	for i, d := range r.devices {
		if d.isHeld() || d.unreadable && !d.gone {
			r.atLeast[i], r.atMost[i] = earlier.atLeast[i], earlier.atMost[i]
		}
	}
	r.lossMemory = lossMemory{}
	h.tamper(n, acceptedKey, fmt.Sprint(h.version()))
}

func (h *health) setOverride(n *node, r *healthRecord, to string) {
	r.override = to
	until := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	h.tamper(n, overrideKey, either(to == "", absent, fmt.Sprintf(`{"state": %q, "until": %q, "reason": "test"}`, to, until)))
}

// renew notes that a Node has a new UID, which has passed nothing.
func (r *healthRecord) renew() {
	r.fresh, r.newer, r.unproven, r.inUse, r.passed = true, true, true, false, ""
}

// restore gives a Node a new UID and keeps its record, so that nothing known of the machine may be forgotten.
func (h *health) restore(n *node, r *healthRecord) {
	h.awaitFreshSecond()
	live := h.objects["nodes"][n.name]
	h.leave(n)
	h.put("nodes", newObject(live.json))
	r.renew()
}

// deleteNode is for a running planner, which notes a kept slot in the Lease within a second.
func (h *health) deleteNode(n *node, r *healthRecord) {
	if r.settled.condition == "False" {
		h.keptSlots = append(h.keptSlots, n.name)
	}
	h.leave(n)
	h.sleep(2 * time.Second)
	r.settled, r.override = standing{condition: absent}, ""
	r.renew()
}

// registerAgain loses the record, so the running planner must remember the machine.
func (h *health) registerAgain(n *node, r *healthRecord) {
	h.deleteNode(n, r)
	h.join(n)
}

// exchange puts another machine behind a node's name. It lacks one device, which it has never had and so cannot miss.
func (h *health) exchange(n *node, r *healthRecord, without int) {
	r.knowledge, r.gateMemory = newKnowledge(newServer(r.boot+1)), gateMemory{}
	r.devices[without].gone = true
	n.boot, n.mainboard, n.disks = r.boot, n.mainboard+1, n.disks+1
	h.publish(n)
}

func (h *health) replaceMachine(n *node, r *healthRecord, without int) {
	h.deleteNode(n, r)
	h.exchange(n, r, without)
	h.join(n)
}

// takeOverNode has another machine's kubelet adopt the Node, with its record.
func (h *health) takeOverNode(n *node, r *healthRecord, without int) {
	h.exchange(n, r, without)
	object := decode[corev1.Node](h.objects["nodes"][n.name].json)
	n.identify(object)
	n.postStatus(object)
	h.put("nodes", newObject(must(json.Marshal(object))))
}

// repair is a repairer that replaces each node whose condition is False.
func (h *health) repair() {
	for _, name := range nodeNames {
		if r := h.records[name]; r.settled.condition == "False" {
			h.replaceMachine(h.nodes[name], r, spareNIC)
			h.settle()
		}
	}
}

func (h *health) editGate(change func(*spec)) {
	g, exists := h.gate()
	if !exists {
		return
	}
	earlier := g.spec
	change(&g.spec)
	if h.apply("x", g.spec); !g.nodeCondition {
		h.keptSlots = nil
	}
	for _, r := range h.records {
		if g.checksText() != earlier.checksText() {
			r.culprits = nil
		}
		r.passed = either(g.nodeCondition, r.passed, "")
	}
}

func (h *health) deleteGate() {
	h.remove(gate, "x")
	h.keptSlots = nil
	for _, r := range h.records {
		r.gateMemory, r.newer, r.unproven = gateMemory{}, false, false
	}
}
