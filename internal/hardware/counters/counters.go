// Package counters turns readings of error counters into faults, by the thresholds in fault.Table.
package counters

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// Group is a set of counters that are read together.
type Group struct {
	// Address is the device that has them, or empty for the host.
	Address string
	Name    string
}

// Reading is the value of one counter.
type Reading struct {
	// Counter names the counter's row in fault.Table. ID tells it from the others in its group.
	Counter, ID string
	// Message is what a fault from this counter says.
	Message string
	// Value is nil if the counter exists and gave no number. The next value is then compared with the last.
	Value *uint64
	// ZeroOnFailure is set for a counter whose driver shows a failed read as zero.
	ZeroOnFailure bool
}

// Tracker remembers counters from one reading to the next, and the faults that they caused. The zero value is ready to use.
type Tracker struct {
	groups map[Group]map[string]*series
	faults map[fault.Key]*pb.Fault
}

// Observe takes the readings of a whole group. It forgets any counter of the group that is not among them.
func (t *Tracker) Observe(group Group, readings []Reading, now time.Time) {
	if len(readings) == 0 {
		delete(t.groups, group)
		return
	}
	maps.DeleteFunc(t.groups[group], func(id string, _ *series) bool {
		return !slices.ContainsFunc(readings, func(r Reading) bool { return r.ID == id })
	})
	for _, r := range readings {
		if r.Value != nil {
			s := t.series(group, r.ID)
			since := s.readAt
			t.judge(group.Address, r, s, rise{from: since, to: now, amount: s.update(*r.Value, r.ZeroOnFailure, now)})
		}
	}
}

// Blame counts a rise against a device, when it was seen on a counter that is not the device's own.
func (t *Tracker) Blame(address, counter, message string, amount uint64, now time.Time) {
	s := t.series(Group{Address: address}, counter)
	t.judge(address, Reading{Counter: counter, Message: message}, s, rise{from: now, to: now, amount: amount})
}

func (t *Tracker) series(group Group, id string) *series {
	if t.groups == nil {
		t.groups, t.faults = map[Group]map[string]*series{}, map[fault.Key]*pb.Fault{}
	}
	if t.groups[group] == nil {
		t.groups[group] = map[string]*series{}
	}
	if t.groups[group][id] == nil {
		t.groups[group][id] = &series{}
	}
	return t.groups[group][id]
}

// judge starts or prolongs a fault if a rise takes its counter to the threshold. A rise that does not reach it prolongs
// nothing, or a harmless trickle of errors would keep a fault for ever.
func (t *Tracker) judge(address string, r Reading, s *series, latest rise) {
	if latest.amount == 0 {
		return
	}
	for _, row := range fault.Table {
		if row.Counter == r.Counter && s.add(latest, row.Window) >= float64(row.Rise) {
			f := fault.New(row.Code, 0, address, r.Message)
			f.Severity, f.Until = string(row.Severity), &timestamppb.Timestamp{Seconds: latest.to.Add(fault.Lasts).Unix()}
			t.faults[fault.KeyOf(f)] = f
		}
	}
}

// Forget drops the counters of the devices that have gone. Their faults run their course.
func (t *Tracker) Forget(gone func(address string) bool) {
	maps.DeleteFunc(t.groups, func(group Group, _ map[string]*series) bool { return group.Address != "" && gone(group.Address) })
}

// Faults returns the faults that have not ended, in no order. The caller must not modify them.
func (t *Tracker) Faults(now time.Time) []*pb.Fault {
	maps.DeleteFunc(t.faults, func(_ fault.Key, f *pb.Fault) bool { return !now.Before(f.GetUntil().AsTime()) })
	return slices.Collect(maps.Values(t.faults))
}
