// Package inventory holds the latest hardware report of each node. It discards reports that arrive out of order, and
// those that may describe an earlier machine of the same name.
package inventory

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// Session is one connection from a probe or a provisioner to this planner.
type Session struct {
	// Order is higher for a session that began later.
	Order uint64
	// Connection says whether the probe is still there.
	Connection interface{ IsOpen() bool }
	// Sequence is the number of a report within the session.
	Sequence uint64
}

// IsOpen reports whether the caller is still connected.
func (s Session) IsOpen() bool { return s.Connection != nil && s.Connection.IsOpen() }

// IsOvertakenBy reports whether another report of the same session was sent later.
func (s Session) IsOvertakenBy(other Session) bool {
	return s.Order == other.Order && s.Sequence < other.Sequence
}

// Store holds the reports. It is safe for concurrent use, and never calls its callback with its lock held.
type Store struct {
	changed func(name string, m *machine.Machine)

	mu      sync.RWMutex
	entries map[string]entry
	// requested has the parts that some probe has just been asked for. Each channel is closed when its part arrives, or is overdue.
	requested map[part.Digest]chan struct{}
}

// entry is what is known under one name. It may have a report and no Node, or a Node and no report.
type entry struct {
	machine    *machine.Machine
	reportedAt time.Time
	session    Session
	hasNode    bool
	// outlivedNode is set on a report whose Node was deleted during its session.
	outlivedNode bool
	// nodeBoot is the Node's boot id. earlierBoot is the last one that the Node or the reports have moved on from.
	nodeBoot, earlierBoot string
}

// isFromEarlierBoot reports whether a report comes from a boot that is over, as when it was delayed on its way, or the
// machine that had the name before is still running. The Node's own boot is never over.
func (e entry) isFromEarlierBoot(m *machine.Machine) bool {
	if e.machine == nil || m.BootID == "" || m.BootID == e.nodeBoot || m.BootID == e.machine.BootID {
		return false
	}
	return m.BootID == e.earlierBoot || e.machine.BootID == e.nodeBoot && !m.BootTime.IsZero() && m.BootTime.Before(e.machine.BootTime)
}

// New returns an empty Store. The Store calls changed with each report that differs from the previous one or replaces
// an expired one, and with nil for a report that DropDisconnected drops.
func New(changed func(name string, m *machine.Machine)) *Store {
	return &Store{changed: changed, entries: map[string]entry{}, requested: map[part.Digest]chan struct{}{}}
}

// Report stores a node's report. The Node need not exist yet.
//
// A report whose context has ended is refused. A probe that gives up on one report sends a newer one next, and the old
// one must not replace that if it was only delayed.
func (s *Store) Report(ctx context.Context, name string, m *machine.Machine, session Session) error {
	s.mu.Lock()
	s.partsArrived(m.Parts)
	e, now, err := s.entries[name], time.Now(), ctx.Err()
	// A report from an older connection can arrive after one from a newer connection, for example if this planner was
	// paused. It is ignored while the newer connection is open, unless only the older one is from the Node's boot.
	superseded := session.Order < e.session.Order && e.session.IsOpen() && (e.nodeBoot == "" || e.machine == nil || m.BootID != e.nodeBoot || e.machine.BootID == e.nodeBoot)
	overtaken := session.IsOvertakenBy(e.session)
	if superseded || overtaken || e.isFromEarlierBoot(m) || err != nil {
		s.mu.Unlock()
		return err
	}
	isNew := !e.machine.Equal(m) || now.Sub(e.reportedAt) >= node.ReportTTL
	if isNew {
		if e.machine != nil && e.machine.BootID != m.BootID && e.machine.BootID != e.nodeBoot {
			e.earlierBoot = e.machine.BootID
		}
		e.machine = m
	}
	e.reportedAt, e.session, e.outlivedNode = now, session, e.outlivedNode && session.Connection == e.session.Connection
	s.entries[name] = e
	s.mu.Unlock()
	if isNew {
		s.changed(name, m)
	}
	return nil
}

// Confirm notes that a node's report still held at some time, if it is the one with the given session and sequence
// number. It says whether it is.
func (s *Store) Confirm(name string, session Session, at time.Time) bool {
	s.mu.Lock()
	e := s.entries[name]
	confirmed, hadExpired := e.machine != nil && e.session == session, time.Since(e.reportedAt) >= node.ReportTTL
	if confirmed && at.After(e.reportedAt) {
		e.reportedAt = at
		s.entries[name] = e
	}
	s.mu.Unlock()
	if confirmed && hadExpired {
		s.changed(name, e.machine)
	}
	return confirmed
}

// Latest returns a node's last report, or nil, and when the probe last confirmed it.
func (s *Store) Latest(name string) (*machine.Machine, time.Time) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := s.entries[name]
	return e.machine, e.reportedAt
}

// IsConnected reports whether the probe that sent a node's last report is still connected.
func (s *Store) IsConnected(name string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[name].session.IsOpen()
}

// NodeAdded records that a Node now exists. If an earlier Node of that name was deleted, the new one gets its report
// only if the same probe is still connected, because otherwise it may be another machine.
func (s *Store) NodeAdded(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[name]
	if e.outlivedNode && !e.session.IsOpen() {
		e = entry{}
	}
	e.hasNode, e.outlivedNode = true, false
	s.entries[name] = e
}

// SetBoot records a Node's boot id.
func (s *Store) SetBoot(name, boot string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[name]
	if e.nodeBoot != "" && e.nodeBoot != boot {
		e.earlierBoot = e.nodeBoot
	}
	e.nodeBoot = boot
	s.entries[name] = e
}

// NodeDeleted records that a Node has been deleted.
func (s *Store) NodeDeleted(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[name]
	e.hasNode, e.outlivedNode = false, true
	if s.entries[name] = e; !e.session.IsOpen() {
		delete(s.entries, name)
	}
}

// DropDisconnected drops the reports of probes that are not connected. A new leader
// calls it, because the earlier leader may have heard from them since.
func (s *Store) DropDisconnected() {
	var dropped []string
	s.mu.Lock()
	for name, e := range s.entries {
		if e.machine != nil && !e.session.IsOpen() {
			s.entries[name], dropped = entry{hasNode: e.hasNode, nodeBoot: e.nodeBoot, earlierBoot: e.earlierBoot}, append(dropped, name)
		}
	}
	s.mu.Unlock()
	for _, name := range dropped {
		s.changed(name, nil)
	}
}

// Unreported counts the Nodes whose probe has not been heard from.
func (s *Store) Unreported() (count int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, e := range s.entries {
		if e.hasNode && e.machine == nil {
			count++
		}
	}
	return count
}

// Run forgets the expired reports of names that have no Node, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	wait.Until(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.entries, func(_ string, e entry) bool { return !e.hasNode && time.Since(e.reportedAt) >= node.ReportTTL })
	}, time.Minute, ctx.Done())
}
