// Package nic carries out what NICPolicies need besides a Node's patch: it passes changes to the nodes' provisioners,
// and has the executor attach ENIs. A NICPolicy selects nodes, so the node controller watches it, decides it and writes
// its status. That controller takes a node's facts from here before each decision, and brings the work back afterwards.
package nic

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/wait"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Adapters holds the latest report of each node's provisioner, and the changes that wait for it. It is safe for
// concurrent use.
//
// A change goes out only in the answer to a report, and only if it was decided on that very report. When there is one
// to give, the provisioner is asked to report again.
type Adapters struct {
	mu           sync.RWMutex
	provisioners map[string]*provisioner
	// term is nil unless this replica is the leader.
	term reconcile.Term
}

// provisioner is what is known of one node's.
type provisioner struct {
	node.AdapterFacts

	session inventory.Session
	// requestReport is nil while a report is being answered or has been asked for, and if there is no way to ask.
	requestReport func()
	// changes were decided on the present Report.
	changes []*pb.AdapterChange
}

// NewAdapters returns an empty Adapters. Run must be called.
func NewAdapters() *Adapters {
	return &Adapters{provisioners: map[string]*provisioner{}}
}

// Report stores a provisioner's report, unless a later one has overtaken it. The caller then has the node decided, and
// calls Answer.
func (a *Adapters) Report(name string, report *pb.AdapterReport, session inventory.Session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := &provisioner{session: session}
	if earlier := a.provisioners[name]; earlier != nil {
		if session.Order < earlier.session.Order && earlier.session.IsOpen() || session.IsOvertakenBy(earlier.session) {
			return
		}
		next.ChangingSince = earlier.ChangingSince
	}
	next.At, a.provisioners[name] = time.Now(), next
	next.setReport(report)
}

func (p *provisioner) setReport(report *pb.AdapterReport) {
	isBusy := func(adapter *pb.Adapter) bool { return adapter.GetProblem().GetReason() == string(sriov.Busy) }
	switch p.Report, p.changes = report, nil; {
	case !slices.ContainsFunc(report.GetAdapters(), isBusy):
		p.ChangingSince = time.Time{}
	case p.ChangingSince.IsZero():
		p.ChangingSince = time.Now()
	}
}

// Answer returns the changes that a provisioner may start, having sent the report of the given session. requestReport
// asks it for another report, and may be nil.
func (a *Adapters) Answer(name string, session inventory.Session, requestReport func()) []*pb.AdapterChange {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.provisioners[name]
	if p == nil || p.session != session {
		return nil
	}
	p.requestReport = requestReport
	changes := p.changes
	if len(changes) == 0 || !a.isLeading() {
		return nil
	}
	// Until the provisioner says so itself, those adapters count as being changed. Otherwise a decision made meanwhile
	// could lift the node's taint.
	busy := proto.CloneOf(p.Report)
	for i, adapter := range busy.GetAdapters() {
		if slices.ContainsFunc(changes, func(change *pb.AdapterChange) bool { return change.GetPciAddress() == adapter.GetPciAddress() }) {
			busy.Adapters[i] = &pb.Adapter{PciAddress: adapter.GetPciAddress(), Problem: &pb.AdapterProblem{Reason: string(sriov.Busy)}, Failure: adapter.GetFailure()}
		}
	}
	p.setReport(busy)
	return changes
}

func (a *Adapters) isLeading() bool { return a.term != nil && time.Now().Before(a.term.Until()) }

// Confirm notes that the report of a session still held at some time. It returns false if the provisioner should report
// again, because that report is not the stored one, or a change is waiting.
func (a *Adapters) Confirm(name string, session inventory.Session, at time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.provisioners[name]
	if p == nil || p.session != session || time.Since(p.At) >= node.AdapterReportTTL || len(p.changes) > 0 && a.isLeading() {
		return false
	}
	if at.After(p.At) {
		p.At = at
	}
	return true
}

// Facts returns what a decision may use of a node's provisioner.
func (a *Adapters) Facts(name string) node.AdapterFacts {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if p := a.provisioners[name]; p != nil && p.session.IsOpen() {
		return p.AdapterFacts
	}
	return node.AdapterFacts{}
}

// Decided replaces the changes that wait for a node's provisioner. They count only if the report that they were decided
// on is still the latest.
func (a *Adapters) Decided(name string, on *pb.AdapterReport, changes []*pb.AdapterChange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.provisioners[name]; p != nil {
		if p.changes = nil; p.Report == on {
			p.changes = changes
		}
		a.call(p)
	}
}

// call asks a provisioner to report, if a change waits for it. The caller holds the lock.
func (a *Adapters) call(p *provisioner) {
	if len(p.changes) > 0 && p.requestReport != nil && a.isLeading() {
		go p.requestReport() // A provisioner that never reads could make this wait for a second.
		p.requestReport = nil
	}
}

// Lead lets changes go out during a term, or stops them if the term is nil.
func (a *Adapters) Lead(term reconcile.Term) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.term = term
	for _, p := range a.provisioners {
		a.call(p)
	}
}

// Run forgets the provisioners that have been gone for a while, until ctx ends.
func (a *Adapters) Run(ctx context.Context) {
	wait.Until(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		maps.DeleteFunc(a.provisioners, func(_ string, p *provisioner) bool { return time.Since(p.At) >= node.ReportTTL })
	}, time.Minute, ctx.Done())
}
