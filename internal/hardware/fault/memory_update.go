package fault

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Report is what a probe says about faults.
type Report struct {
	Boot      string
	Faults    []*pb.Fault
	KernelLog *pb.KernelLog
	// MayStillBeDead reports whether the device at an address is listed, and has not been seen to respond.
	MayStillBeDead func(address string) bool
}

// Update takes a report in. It returns the new memory, and the faults that the machine has now: those reported and
// those remembered, less those that were accepted.
func (m Memory) Update(report Report, now time.Time) (Memory, []*pb.Fault) {
	if isAnotherBoot(m.Boot, report.Boot) {
		m = Memory{}
	}
	m.Boot = cmp.Or(m.Boot, report.Boot)
	if log := report.KernelLog; m.FirstNewLine == nil && log != nil && log.GetError() == "" {
		m.FirstNewLine = new(log.GetFirstNewSequence())
	}
	if len(m.Faults)+len(report.Faults) == 0 {
		return m, nil
	}
	m.Faults = slices.DeleteFunc(slices.Clone(m.Faults), func(r Remembered) bool {
		return !r.Until.IsZero() && !now.Before(r.Until) && !slices.ContainsFunc(report.Faults, r.is) ||
			r.Code == NotResponding && !report.MayStillBeDead(r.Address)
	})
	var current []*pb.Fault
	for _, f := range report.Faults {
		if !m.remember(f) {
			current = append(current, f)
		}
	}
	for i, r := range m.Faults {
		if m.Faults[i].AwaitsReport = false; !r.Accepted {
			current = append(current, r.fault())
		}
	}
	m.forgetLeastSevere()
	return m, Sorted(current)
}

func (r Remembered) is(f *pb.Fault) bool { return r.Key == KeyOf(f) }

// remember adds a reported fault if it is of a sort that outlasts a report, and reports whether the memory speaks for it.
func (m *Memory) remember(f *pb.Fault) bool {
	next := Remembered{Key: KeyOf(f), Severity: Severity(f.GetSeverity()), Message: f.GetMessage(), Sequence: f.GetSequence()}
	if f.GetUntil() != nil {
		next.Until = f.GetUntil().AsTime()
	}
	// A probe that has restarted finds lines old that were new to the one before it, or that came in between.
	if f.GetFatalIfNew() && m.FirstNewLine != nil && next.Sequence >= *m.FirstNewLine {
		next.Severity = Fatal
	}
	lasts := next.Code == NotResponding || f.Sequence != nil && next.Severity == Fatal || f.GetUntil() != nil && IsSerious(f)
	i, found := m.find(next.Key)
	switch {
	case !lasts:
		return found && (!m.Faults[i].Accepted || f.GetFatalIfNew())
	case !found:
		m.Faults = slices.Insert(m.Faults, i, next)
	default:
		earlier := m.Faults[i]
		if next.Accepted = earlier.Accepted && (earlier.AwaitsReport || earlier.covers(next)); next.Accepted || !earlier.Accepted {
			next.Message = earlier.Message // A restarted probe may start from another line, which is not worth a write.
		}
		m.Faults[i] = next
	}
	return true
}

func (m *Memory) forgetLeastSevere() {
	if len(m.Faults) <= MaxRemembered {
		return
	}
	slices.SortStableFunc(m.Faults, func(a, b Remembered) int {
		return cmp.Compare(slices.Index(Severities, a.Severity), slices.Index(Severities, b.Severity))
	})
	m.Faults = m.Faults[:MaxRemembered]
	slices.SortFunc(m.Faults, func(a, b Remembered) int { return a.Compare(b.Key) })
}

func (r Remembered) fault() *pb.Fault {
	f := &pb.Fault{Code: string(r.Code), Severity: string(r.Severity), PciAddress: r.Address, Number: r.Number, Message: r.Message}
	if r.Sequence != 0 {
		f.Sequence = new(r.Sequence)
	}
	if !r.Until.IsZero() {
		f.Until = timestamppb.New(r.Until)
	}
	return f
}
