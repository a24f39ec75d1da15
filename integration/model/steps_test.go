package model

import (
	"fmt"
	"time"

	"pgregory.net/rapid"
)

// step is one event in a history. One that does not apply, such as deleting what is not there, does nothing.
type step struct {
	text string
	do   func(*world)
}

func (s step) GoString() string { return s.text }

func stepf(do func(*world), format string, args ...any) step {
	return step{fmt.Sprintf(format, args...), do}
}

// stepOn makes steps that befall one node.
type stepOn func(do func(*world, *node), format string, args ...any) step

func (on stepOn) reports(change func(*hardware), format string, args ...any) step {
	return on(func(w *world, n *node) { w.report(n, change) }, "reports "+format, args...)
}

func (on stepOn) reportsGPUs(gpus, dead int) step {
	return on.reports(func(h *hardware) { h.gpus, h.dead = gpus, dead }, "%d GPUs, %d dead", gpus, dead)
}

func onNode(t *rapid.T) stepOn { return onNamed(oneOf(t, "node", nodeNames...)) }

func onNamed(name string) stepOn {
	return func(do func(*world, *node), format string, args ...any) step {
		return stepf(func(w *world) { do(w, w.nodes[name]) }, "node "+name+" "+format, args...)
	}
}

func hardwareStep(t *rapid.T) step {
	on := onNode(t)
	switch count := rapid.IntRange(0, 2).Draw(t, "count"); oneOf(t, "change", "dead", "gpus", "nics", "condition", "all", "scan", "handover") {
	case "dead":
		return on.reports(func(h *hardware) { h.dead = count }, "%d dead GPUs", count)
	case "gpus":
		return on.reports(func(h *hardware) { h.gpus, h.dead = count, max(0, h.dead-max(0, h.gpus-count)) }, "%d GPUs, the dead going first", count)
	case "nics":
		return on.reports(func(h *hardware) { h.nics = count }, "%d NICs", count)
	case "handover":
		return on.reports(func(h *hardware) { h.handedOver = count > 0 }, "that a pod holds its first NIC: %t", count > 0)
	case "condition":
		return on(func(w *world, n *node) { n.ready = count > 1; w.heartbeat(n) }, "posts ready=%t", count > 1)
	case "all":
		dead, nics := rapid.IntRange(0, 1).Draw(t, "dead"), rapid.IntRange(0, 3).Draw(t, "nics")
		return on.reports(func(h *hardware) { *h = hardware{true, 2 - count, dead, nics, h.boot, h.handedOver} }, "%d GPUs, %d dead, and %d NICs", 2-count, dead, nics)
	default:
		return on.reports(func(h *hardware) { *h = hardware{boot: h.boot, gpus: count} }, "an incomplete scan with %d GPUs", count)
	}
}

func nodeStep(t *rapid.T) step {
	on := onNode(t)
	reboot := func(n *node) int { return max(n.boot, n.reports.now().boot) + 1 }
	return oneOf(t, "event",
		on((*world).leave, "leaves"),
		on((*world).join, "joins"),
		on(func(w *world, n *node) { w.leave(n); w.join(n) }, "registers anew"),
		on(func(w *world, n *node) { w.pin(n.name) }, "gets a new target"),
		on((*world).stopReporting, "falls silent"),
		on(func(w *world, n *node) { n.silentSince = time.Time{}; w.trouble(0, 0); w.connectProbes() }, "speaks again"),
		on(func(w *world, n *node) { n.boot = reboot(n); w.heartbeat(n) }, "reboots, and its kubelet is first to say"),
		on(func(w *world, n *node) { w.report(n, func(h *hardware) { h.boot = reboot(n) }) }, "reboots, and its probe is first to say"),
		on(func(w *world, n *node) {
			n.boot = reboot(n) - 1
			w.heartbeat(n)
			w.report(n, func(h *hardware) { h.boot = n.boot })
		}, "has its kubelet and probe agree on the boot"),
		on(func(w *world, n *node) { w.meddle(n, acceptedKey, fmt.Sprint(w.version())) }, "is accepted as it is"),
		overrideStep(t, on),
	)
}

func storageStep(t *rapid.T) step {
	on, host, phase := onNode(t), oneOf(t, "host", nodeNames...), oneOf(t, "phase", "Running", "Running", "Failed")
	return oneOf(t, "event",
		on((*world).claim, "has its volume claimed"),
		on(func(w *world, n *node) { w.runPod(n, w.nodes[host], phase) }, "has its volume used by a %s pod on %s", phase, host),
		on(func(w *world, n *node) { w.replace(n, true) }, "is replaced by another machine"),
		on(func(w *world, n *node) { w.replace(n, false) }, "returns with a new mainboard"),
	)
}

func overrideStep(t *rapid.T, on stepOn) step {
	to, length := oneOf(t, "state", "open", "closed"), oneOf(t, "length", 6*time.Second, 24*time.Hour)
	return on(func(w *world, n *node) {
		until := time.Now().Add(length)
		if length < time.Hour {
			w.overriddenUntil = until
		}
		w.meddle(n, overrideKey, fmt.Sprintf(`{"state": %q, "until": %q, "reason": "test"}`, to, until.Format(time.RFC3339)))
	}, "has the gate x held %s for %s", to, length)
}

func foreignStep(t *rapid.T) step {
	key := oneOf(t, "key", zoneLabel, gpuLabel, firstTaint, foreignTaint, poolResource, poolList, tierLabel, secondTaint, recordKey)
	values := map[string][]string{
		zoneLabel: {"true"}, gpuLabel: {"true", "theirs"}, tierLabel: {"true", "theirs"}, firstTaint: {""}, secondTaint: {""},
		foreignTaint: {"1", "2"}, poolResource: {"0", "3"}, poolList: {"theirs"}, recordKey: {`{"v": 1, "rul`},
	}
	value := oneOf(t, "value", append(values[key], absent)...)
	return onNode(t)(func(w *world, n *node) { w.meddle(n, key, value) }, "has %s set to %q by another party", key, value)
}

// meddle is tamper, within what the planner promises to put up with.
func (w *world) meddle(n *node, key, value string) {
	switch key {
	case poolResource:
		if n.tamperings++; n.tamperings > 5 {
			return
		}
	case recordKey:
		n.anchors, n.disrupted = nil, nil // Nothing else says that the taint is a gate's doing.
	case acceptedKey, overrideKey, gpuLabel, zoneLabel:
		n.anchors = nil
	}
	w.tamper(n, key, value)
}

func applyStep(name string, s spec) step {
	return stepf(func(w *world) { w.apply(name, s) }, "apply %s/%s %s", s.kind, name, s)
}

func policyStep(t *rapid.T) step {
	kind, name, other := oneOf(t, "kind", kinds...), "x", "y"
	if rapid.Bool().Draw(t, "second") {
		name, other = other, name
	}
	existing := func(do func(*world, rule), what string) step {
		return stepf(func(w *world) {
			if r, exists := w.find(kind, name); exists {
				do(w, r)
			}
		}, "%s %s/%s", what, kind, name)
	}
	switch oneOf(t, "edit", "apply", "delete", "dry run", "rename", "replace", "apply") {
	case "delete":
		return existing(func(w *world, _ rule) { w.remove(kind, name) }, "delete")
	case "dry run":
		return existing(func(w *world, r rule) { r.dryRun = !r.dryRun; w.apply(name, r.spec) }, "toggle dryRun on")
	case "rename":
		return existing(func(w *world, r rule) { w.apply(other, r.spec); w.remove(kind, name) }, "copy to "+other+", then delete")
	case "replace":
		return existing(func(w *world, r rule) { w.remove(kind, name); w.apply(name, r.spec) }, "delete and make again")
	default:
		return applyStep(name, drawSpec(t, kind))
	}
}
