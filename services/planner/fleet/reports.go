package fleet

import (
	"time"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/machine"
)

// Probe is one stream of reports.
type Probe struct {
	fleet *Fleet
	node  *node
}

// Connect opens a node's stream of reports. The Node need not exist yet.
func (f *Fleet) Connect(name string) Probe {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodeNamed(name)
	n.streams++
	return Probe{f, n}
}

// Report says that the node is this machine now. A heartbeat gives the same one again.
func (p Probe) Report(m *machine.Machine) {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	n, now := p.node, time.Now()
	news := n.Machine != m || now.Sub(n.Heard) >= decide.Silence
	n.Machine, n.Heard = m, now
	if news {
		n.raisePeak()
		p.fleet.work.Add(n.name)
	}
}

// Close ends the stream. Its last report stands until it is too old.
func (p Probe) Close() {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	p.node.streams--
	p.fleet.dropIfIdle(p.node)
}

// raisePeak runs on every report, so that a device counts even if it is lost before the baseline is written.
func (n *node) raisePeak() {
	if n.Node != nil && n.WhyUnknown(time.Now()) == "" {
		n.Peak = n.Peak.Max(n.Machine.Tracked)
	}
}

// Unreported counts the Nodes whose probe has not been heard from.
func (f *Fleet) Unreported() (count int) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, n := range f.nodes {
		if n.Node != nil && n.Machine == nil {
			count++
		}
	}
	return count
}
