package fleet

import (
	"context"
	"time"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/machine"
)

// Report says that a node is this machine now. The Node need not exist yet.
// The context lasts as long as the probe's connection.
func (f *Fleet) Report(name string, m *machine.Machine, connection context.Context) { //nolint:revive // It is a fact about the probe, and bounds nothing here.
	f.mu.Lock()
	defer f.mu.Unlock()
	n, now := f.nodeNamed(name), time.Now()
	if connection == n.abandoned && n.connection.Err() == nil {
		return // It was in transit, as to a paused planner, when the probe connected anew.
	}
	if connection != n.connection {
		n.abandoned = n.connection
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
		if n.Machine != nil && n.connection.Err() != nil {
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
