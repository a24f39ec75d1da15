package node

import (
	"strconv"
	"time"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// A resource is repaired this many times in a spell, and then left alone for the rest of it.
const (
	maxRepairs   = 5
	repairWindow = 10 * time.Minute
)

type repairHistory struct {
	since time.Time
	count int
	// drifted is set while the resource is not as we left it.
	drifted bool
}

// isContested reports whether another writer keeps changing a resource of ours. A device
// plugin with no devices does, and looks at each step like the kubelet zeroing it once.
func (e *Evaluation) isContested(rule *Rule, resource ownership.Key) bool {
	if rule.DryRun || e.owners[resource] != rule.ID {
		return false
	}
	history := e.Memory.repairs[resource.Name]
	if e.now.Sub(history.since) >= repairWindow {
		history = repairHistory{since: e.now}
	}
	live, _ := resource.ValueOn(e.Node.Node)
	drifted := live != strconv.Itoa(len(e.before.Rules[rule.ID].Devices))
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
