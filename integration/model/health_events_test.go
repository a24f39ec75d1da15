package model

import (
	"time"

	"pgregory.net/rapid"
)

func (s *server) logXid() { s.lines++; s.xid = s.lines }

// restartProbe starts a probe that finds every line old, and has not seen any GPU die. The log may have lost its Xid by
// then, or have got one while no probe ran.
func restartProbe(on stepOn, lostXid, newXid bool) step {
	return on.event(func(_ *health, _ *node, r *healthRecord) {
		if r.xid = either(lostXid, 0, r.xid); newXid {
			r.logXid()
		}
		r.firstNewLine, r.devices[gpu0].sawDead, r.devices[gpu1].sawDead = r.lines+1, false, false
	}, "has its probe restart (Xid overwritten: %t, Xid logged meanwhile: %t)", lostXid, newXid)
}

func probeStep(t *rapid.T, on stepOn) step {
	logsXid, oldXid := on.event(func(_ *health, _ *node, r *healthRecord) { r.logXid() }, "logs a fatal Xid"), rarely(t, "old Xid")
	return oneOf(t, "event",
		logsXid, restartProbe(on, rapid.Bool().Draw(t, "lost"), rarely(t, "new")),
		on.event(func(h *health, n *node, r *healthRecord) { h.reboot(n, r, oldXid) }, "reboots (with an Xid long before the probe starts: %t)", oldXid),
		on.event((*health).accept, "is accepted as it is"), logsXid, changeStep(on, allMended),
		on.event(func(_ *health, _ *node, r *healthRecord) { r.appXid = !r.appXid }, "has an application's Xid come or go"),
	)
}

func nodeEpisode(t *rapid.T, on stepOn) []step {
	without := rapid.IntRange(gpu0, spareNIC).Draw(t, "without")
	switch oneOf(t, "event", "register", "restore", "repair", "replace", "take over") {
	case "register":
		return []step{on.event((*health).registerAgain, "registers again"), settleHealth}
	case "restore":
		return disturbed(t, on.event((*health).restore, "is restored"))
	case "repair":
		return []step{healthStep((*health).repair, "a repairer replaces the nodes whose condition is False")}
	case "replace":
		return []step{on.event(func(h *health, n *node, r *healthRecord) { h.replaceMachine(n, r, without) }, "is replaced by a machine without device %d", without), settleHealth}
	default:
		return disturbed(t, on.event(func(h *health, n *node, r *healthRecord) { h.takeOverNode(n, r, without) }, "is taken over by a machine without device %d", without))
	}
}

func editGate(change func(*spec), what string) step {
	return healthStep(func(h *health) { h.editGate(change) }, "the gate is edited: %s", what)
}

func operatorEpisode(t *rapid.T, on stepOn, meant spec) []step {
	override := func(to string) step {
		return on.event(func(h *health, n *node, r *healthRecord) { h.setOverride(n, r, to) }, "has its override set to %q", to)
	}
	var begin, end []step
	switch oneOf(t, "event", "accept", "typo", "override", "nodeCondition", "delete") {
	case "accept":
		return disturbed(t, on.event((*health).accept, "is accepted as it is"))
	case "typo":
		begin = disturbed(t, editGate(func(s *spec) { s.expression = mistypedGPU }, "its check is mistyped"))
		end = disturbed(t, editGate(func(s *spec) { s.expression = meant.expression }, "its check is corrected"))
	case "override":
		begin, end = disturbed(t, override(oneOf(t, "state", "closed", "open"))), disturbed(t, override(""))
	case "nodeCondition":
		toggle := editGate(func(s *spec) { s.nodeCondition = !s.nodeCondition }, "its nodeCondition comes or goes")
		begin, end = disturbed(t, toggle), disturbed(t, toggle)
	default:
		begin = append(disturbed(t, healthStep((*health).deleteGate, "the gate is deleted")), pass(staleFor))
		end = []step{applyStep("x", meant), pass(time.Second), settleHealth}
	}
	return append(append(begin, disturbed(t, changeStep(on, deviceChange.Draw(t, "meanwhile")))...), end...)
}
