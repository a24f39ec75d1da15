// Package baseline remembers each device that a machine has had, at its best, and compares a report with that. The
// comparison says what has been lost, and what may be assumed of a device that cannot be seen.
package baseline

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/intern"
)

// Baseline is a list of devices. It is immutable, and equal ones are shared. The zero Baseline has no devices.
type Baseline struct{ shared *list }

type list struct {
	// devices are sorted by address. text is their stored form.
	devices []Device
	text    string

	// comparisons has the results of recent calls to Compare. Most of a fleet has one baseline and one shape.
	mu          sync.RWMutex
	comparisons map[comparisonKey]*Comparison
}

var (
	lists     intern.Table[string, list]
	emptyList = &list{}
)

// Device is one device of a Baseline.
type Device struct {
	// A function whose ids have never been read has only an address.
	// Address is empty if only the model is known, which is so for a device from a version 1 record until it is next seen.
	Address string
	Profile
}

// New returns the Baseline with the given devices, which the caller must not use afterwards.
func New(devices []Device) Baseline {
	if len(devices) == 0 {
		return Baseline{}
	}
	slices.SortStableFunc(devices, func(a, b Device) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), strings.Compare(a.Model, b.Model))
	})
	devices = devices[:min(len(devices), MaxDevices)]
	text := encode(devices)
	return Baseline{lists.Share(text, func() *list { return &list{devices: devices, text: text} })}
}

// Present returns the devices that a machine has now, and whether each responds. It leaves out their drivers and links.
func Present(m *machine.Machine) Baseline {
	var devices []Device
	for _, device := range m.Devices {
		if machine.IsPartOfMachine(device) {
			devices = append(devices, Device{device.GetPciAddress(), Profile{Model: machine.Model(device), Unresponsive: !machine.Responds(device)}})
		}
	}
	return New(devices)
}

func (b Baseline) list() *list { return cmp.Or(b.shared, emptyList) }

// Devices returns the devices, which must not be changed.
func (b Baseline) Devices() []Device { return b.list().devices }

// IsZero reports whether the baseline has no devices.
func (b Baseline) IsZero() bool { return b.shared == nil }

// Equal reports whether two baselines say the same.
func (b Baseline) Equal(other Baseline) bool { return b == other || b.list().text == other.list().text }

// SameDevices reports whether two baselines differ in nothing but drivers and links.
func (b Baseline) SameDevices(other Baseline) bool {
	return b == other || slices.EqualFunc(b.Devices(), other.Devices(), func(x, y Device) bool { return x.Address == y.Address && x.Model == y.Model })
}

// Counts returns the number of devices of each model.
func (b Baseline) Counts() map[string]int32 {
	counts := map[string]int32{}
	for _, device := range b.Devices() {
		if device.Model != "" {
			counts[device.Model]++
		}
	}
	return counts
}

// Merge returns the devices of both baselines, each at its best. A device that has moved gets its address in later.
func (b Baseline) Merge(later Baseline) Baseline {
	switch {
	case b.IsZero():
		return later
	case later.IsZero() || b.Equal(later):
		return b
	}
	p := newPairing(b.Devices(), later.Devices())
	p.byAddress()
	p.byModel()
	merged := slices.Clone(later.Devices())
	for i, earlier := range b.Devices() {
		if j := p.partner[i]; j == unpaired {
			merged = append(merged, earlier)
		} else {
			merged[j] = Device{cmp.Or(merged[j].Address, earlier.Address), earlier.best(merged[j].Profile)}
		}
	}
	return New(merged)
}
