package scan

import (
	"maps"
	"time"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/counters"
)

// history is what a Scanner has learnt since the machine started.
type history struct {
	// previous has the last scan's devices by address. It supplies the values of a device that is asleep.
	previous map[string]*nodemusterv1.Device
	memories map[string]*memory // by address
	// managementSlots says, of each slot that has been judged, whether its functions manage NVSwitches.
	managementSlots map[string]bool
	primaries       primaryMemory

	// pci is the bus as the last scan reported it. The tree is read again only when that changes.
	pci  []*nodemusterv1.PciFunction
	tree tree

	counters counters.Tracker
	aer      aerCounts
	neurons  map[string]*slowRead[[]counters.Reading] // by the driver's name for the device
}

func newHistory() history {
	return history{
		memories: map[string]*memory{}, managementSlots: map[string]bool{}, primaries: primaryMemory{},
		neurons: map[string]*slowRead[[]counters.Reading]{},
	}
}

// memory is what a Scanner remembers of one device.
type memory struct {
	model
	virtual bool
	// faults are those that last for as long as they are seen.
	faults []*nodemusterv1.Fault
	// bestLinks has the highest speed and width seen on each link whose slot is unknown, by the address of its lower end.
	bestLinks map[string]linkEnd
	counters  slowRead[[]counters.Reading]
	versions  versionMemory
}

// remember gives each device its memory, and forgets the devices that have left the bus.
func (p *pass) remember() {
	for _, r := range p.readings {
		if m := p.memories[r.address]; m == nil || m.model != r.model {
			p.memories[r.address] = &memory{model: r.model, virtual: r.physfn != "", bestLinks: map[string]linkEnd{}}
			if m != nil {
				p.counters.Forget(func(address string) bool { return address == r.address })
			}
		}
		r.memory = p.memories[r.address]
	}
	gone := func(address string) bool { return !p.bus.partial && p.bus.find(address).address == "" }
	maps.DeleteFunc(p.memories, func(address string, _ *memory) bool { return gone(address) })
	p.counters.Forget(gone)
}

// slowRead is a read that costs real hardware too much to be made at every scan. In a copy of sysfs it is.
type slowRead[T any] struct {
	last   *result[T]
	readAt time.Time
	taken  bool // the last result's value has been used
}

// start adds the read to the batch, unless it was made within the interval or has yet to return.
func (s *slowRead[T]) start(p *pass, b *batch, what string, f function, interval time.Duration, read func(folder) T) {
	if s.last != nil && (s.last.job.Started() && !s.taken || s.taken && p.live && p.now.Sub(s.readAt) < interval) {
		return
	}
	s.last, s.readAt, s.taken = submit(b, what, f, read), p.now, false
}

// take returns the value that was read, once. A value that came too late for its own scan is returned in a later one.
// The read's errors are recorded in dir at every scan, so that the inventory does not change between two reads.
func (s *slowRead[T]) take(dir folder) (value T, ok bool) {
	switch {
	case s.last == nil:
	case !s.last.job.Returned():
		dir.recordError(s.last.job.Kind, errNoAnswer)
	default:
		dir.errs.add(s.last.errs.unreadable...)
		value, ok, s.taken = s.last.value, !s.taken, true
	}
	return value, ok
}
