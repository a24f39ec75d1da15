package fault

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// OwnLink starts the message of a fault in a device's own PCIe link, as opposed to one in a link above it.
const OwnLink = "its link"

// Report is what a probe says about faults.
type Report struct {
	Boot      string
	Faults    []*pb.Fault
	KernelLog *pb.KernelLog
	// Device returns the device at an address, or nil. Complete is set if that means that there is none.
	Device   func(address string) *pb.Device
	Complete bool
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
	m.Faults = slices.DeleteFunc(slices.Clone(m.Faults), func(r Remembered) bool { return r.hasEnded(report, now) })
	var current []*pb.Fault
	for _, f := range report.Faults {
		next, lasts := m.toRemember(f, report)
		i, found := m.find(next.Key)
		switch {
		case lasts:
			m.put(next)
		case !found || m.Faults[i].Accepted && !f.GetFatalIfNew():
			// Otherwise it is a milder form of a fault that is remembered, or the old line of one that was accepted.
			current = append(current, f)
		}
	}
	for _, r := range m.Faults {
		if !r.Accepted {
			current = append(current, r.fault())
		}
	}
	m.forgetLeastSevere()
	return m, Sorted(current)
}

// hasEnded reports whether a remembered fault is over.
func (r Remembered) hasEnded(report Report, now time.Time) bool {
	switch {
	case slices.ContainsFunc(report.Faults, func(f *pb.Fault) bool { return KeyOf(f) == r.Key }):
		return false
	case !r.isState():
		return !r.Until.IsZero() && !now.Before(r.Until)
	}
	device := report.Device(r.Address)
	if device == nil {
		return report.Complete
	}
	// In a virtual machine a new probe takes the link that it finds to be the best, and reports no fault.
	link := device.GetLink()
	isNoBetter := r.Width > 0 && link.GetWidth() == r.Width || r.SpeedGTs > 0 && link.GetReducedSpeedGts() == r.SpeedGTs
	return device.GetResponding() && !isNoBetter
}

// toRemember returns a reported fault as it is stored, and whether it is of a sort that outlasts a report.
func (m Memory) toRemember(f *pb.Fault, report Report) (next Remembered, lasts bool) {
	next = Remembered{Key: KeyOf(f), Severity: Severity(f.GetSeverity()), Message: f.GetMessage(), Sequence: f.GetSequence()}
	if f.GetLogged() != nil {
		next.occurred = f.GetLogged().AsTime()
	}
	if f.GetUntil() != nil {
		// The time is in whole seconds, so the rise was up to a second later.
		next.Until, next.occurred = f.GetUntil().AsTime(), f.GetUntil().AsTime().Add(time.Second-Lasts)
	}
	// A probe that has restarted finds lines old that were new to the one before it, or that came in between.
	if f.GetFatalIfNew() && m.FirstNewLine != nil && next.Sequence >= *m.FirstNewLine {
		next.Severity = Fatal
	}
	if strings.HasPrefix(next.Message, OwnLink) {
		link := report.Device(next.Address).GetLink()
		if speed := link.GetReducedSpeedGts(); next.Code == PcieLinkSlow && speed > 0 && !math.IsInf(speed, 0) {
			next.SpeedGTs = speed
		} else if next.Code == PcieLinkNarrow {
			next.Width = link.GetWidth()
		}
	}
	// Where the machine does not say whether a device responds, nothing could show that its link has recovered.
	hasState := next.Code == NotResponding || next.isState() && report.Device(next.Address).GetResponding()
	return next, hasState || f.Sequence != nil && next.Severity == Fatal || f.GetUntil() != nil && IsSerious(f)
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
