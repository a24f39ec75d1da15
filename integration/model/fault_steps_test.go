package model

import (
	"time"

	"pgregory.net/rapid"
)

func faultStep(t *rapid.T) step {
	switch oneOf(t, "target", "write", "write", "write", "read", "node", "watches", "lease") {
	case "lease":
		return trapStep(t, leaseNotes)
	case "read":
		return trapStep(t, reads)
	case "node":
		curse := oneOf(t, "curse", timesOut, refused, failed)
		return onNode(t)(func(w *world, n *node) { w.curse(n, curse) }, "is cursed: each write %s", curse)
	case "watches":
		return stepf(func(w *world) { w.expiries++; w.changed.Broadcast(); w.trouble(10*time.Second, 15*time.Second) }, "every watch expires")
	default:
		return trapStep(t, writes)
	}
}

func trapStep(t *rapid.T, on traffic) step {
	faults, mostSpared := readFaults, 15
	if on != reads {
		faults, mostSpared = writeFaults, 2
	}
	return trap{oneOf(t, "fault", faults...), on, rapid.IntRange(0, mostSpared).Draw(t, "spare")}.step()
}

func (t trap) step() step {
	return stepf(func(w *world) { w.traps = append(w.traps, t) }, "after %d more, a %s %s", t.spare, t.on, t.fault)
}

// role is the replica that the Lease names, or the other.
type role string

const (
	leader  role = "leader"
	standby role = "standby"
)

func (r role) slot(w *world) int {
	if r == leader {
		return w.leader()
	}
	return 1 - w.leader()
}

func (r role) step(do func(*world, *replica), format string, args ...any) step {
	return stepf(func(w *world) {
		if running := w.replicas[r.slot(w)]; running.alive() {
			do(w, running)
		}
	}, "the "+string(r)+" "+format, args...)
}

func (r role) starts() step {
	return stepf(func(w *world) { w.start(r.slot(w)) }, "the %s starts afresh", r)
}

func (r role) ends(t *rapid.T) step {
	return oneOf(t, "end", r.step((*world).stop, "stops"), r.step((*world).crash, "crashes"))
}

// stall allows for a replica that falls behind, and returns when it catches up.
func (w *world) stall(length time.Duration) time.Time {
	time.AfterFunc(length, w.wakeWatches)
	w.trouble(length, 2*length)
	return time.Now().Add(length)
}

func (r role) fallsBehind(t *rapid.T) step {
	length := oneOf(t, "length", 5*time.Second, 20*time.Second, 15*time.Second)
	switch on := oneOf(t, "on", "nodes", "probes", "labelrules", "readinessrules", "nodes", "everything", "devicepools", "cleanuppolicies", volumes); on {
	case "everything":
		stalled := rapid.Bool().Draw(t, "stalled")
		return r.step(func(w *world, behind *replica) {
			behind.cutOffUntil, behind.stalled = w.stall(length), stalled
			w.trouble(length+10*time.Second, recovery)
		}, "cannot reach the API server for %s (stalled: %t)", length, stalled)
	case "probes":
		return r.step(func(w *world, behind *replica) { behind.deaf = true; w.connectProbes() }, "loses its probes")
	default:
		return r.step(func(w *world, behind *replica) { behind.lagsUntil[on] = w.stall(length) }, "sees no change to %s for %s", on, length)
	}
}
