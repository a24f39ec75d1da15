package node

import (
	"strconv"
	"time"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// A resource is repaired this many times in a spell, and then left alone for the rest of it.
const (
	maxRepairs  = 5
	repairSpell = 10 * time.Minute
)

type repairs struct {
	since time.Time
	count int
	// due is set while the resource is not as we left it.
	due bool
}

// contested reports whether another writer keeps changing a resource of ours. A device
// plugin with no devices does, and looks at each step like the kubelet zeroing it once.
func (p *Evaluation) contested(rule *Rule, resource ownership.Key) bool {
	if rule.DryRun || p.owners[resource] != rule.ID {
		return false
	}
	history := p.Memory.repairs[resource.Name]
	if p.now.Sub(history.since) >= repairSpell {
		history = repairs{since: p.now}
	}
	live, _ := resource.ValueOn(p.Node.Node)
	due := live != strconv.Itoa(len(p.before.Rules[rule.ID].Devices))
	if due && !history.due {
		history.count++
	}
	if history.due = due; history.count > 0 {
		p.decision.Memory.repairs = with(p.decision.Memory.repairs, resource.Name, history)
	}
	if !due || history.count <= maxRepairs {
		return false
	}
	p.wakeAt(history.since.Add(repairSpell))
	return true
}
