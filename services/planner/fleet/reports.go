package fleet

import (
	"time"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/machine"
	"github.com/nodemuster/nodemuster/services/rpc"
)

// Report says that a node is this machine now. The Node need not exist yet.
func (f *Fleet) Report(name string, m *machine.Machine, connection rpc.Connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, now := f.nodeNamed(name), time.Now()
	if connection.Number < n.connection.Number && n.connection.IsOpen() {
		return // It was in transit, as to a paused planner, when the probe connected anew.
	}
	heartbeat := n.Machine.Equal(m) && now.Sub(n.Heard) < decide.Silence
	n.Heard, n.connection = now, connection
	if !heartbeat {
		n.Machine = m
		n.raisePeak()
		f.work.Add(name)
	}
}

// ForgetDisconnected drops the reports of probes that are not connected. A new leader
// calls it, as the earlier one may have heard from them since.
func (f *Fleet) ForgetDisconnected() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.nodes {
		if n.Machine != nil && !n.connection.IsOpen() {
			n.Machine = nil
			f.work.Add(n.name)
		}
	}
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
