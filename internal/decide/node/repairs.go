package node

import (
	"time"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// A resource is repaired at most maxRepairs times in one repairWindow, and is then left alone until the window ends.
const (
	maxRepairs   = 5
	repairWindow = 10 * time.Minute
)

type repairHistory struct {
	since time.Time
	count int
	// drifted is set while the resource's value differs from the one that we wrote.
	drifted bool
}

// isContested reports whether another writer keeps changing one of our resources. A device plugin that has no devices
// does so. Each of its changes looks like the kubelet zeroing the resource at a restart, which we should repair, so
// only their number tells the two apart.
func (e *Evaluation) isContested(rule *Rule, resource ownership.Key, expected string) bool {
	if rule.DryRun || e.owners[resource] != rule.ID {
		return false
	}
	history := e.Memory.repairs[resource.Name]
	if e.now.Sub(history.since) >= repairWindow {
		history = repairHistory{since: e.now}
	}
	live, _ := resource.ValueOn(e.Node.Node)
	drifted := live != expected
	if drifted && !history.drifted {
		history.count++
	}
	if history.drifted = drifted; history.count > 0 {
		e.decision.Memory.repairs = withEntry(e.decision.Memory.repairs, resource.Name, history)
	}
	if !drifted || history.count <= maxRepairs {
		return false
	}
	e.wakeAt(history.since.Add(repairWindow))
	return true
}

func contestedMessage(resource ownership.Key) string {
	return "something else, perhaps a device plugin, keeps changing " + resource.String()
}
