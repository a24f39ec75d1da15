// Package scan reads a machine's GPUs, NICs and GPU switches, and their faults, from sysfs, and adds the facts about its
// host. It needs no privilege, vendor driver or subprocess.
package scan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/feature"
	"github.com/nodemuster/nodemuster/internal/hardware/host"
	"github.com/nodemuster/nodemuster/internal/hardware/jobs"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// Scanner scans one machine repeatedly. It is not safe for concurrent use.
type Scanner struct {
	sysroot  string
	live     bool // the running kernel's sysfs, not a copy of some machine's
	bootID   string
	bootTime *timestamppb.Timestamp
	parse    modaliasParser
	parsed   map[string]ids // by modalias
	names    map[model]modelName
	// once is true if there will be no second scan, so that counters need not be read.
	once   bool
	runner jobs.Runner
	// lastBus is the bus as the last pass read it.
	lastBus      bus
	hostFacts    *host.Reader
	featureFiles *feature.Files
	history
}

// New returns a Scanner of the sys folder in root, or an error if there is none.
func New(root string) (*Scanner, error) {
	if err := checkSysroot(root); err != nil {
		return nil, err
	}
	parse, err := newModaliasParser()
	if err != nil {
		return nil, err
	}
	s := &Scanner{
		sysroot: root, live: sysroot.New(root).Live, parse: parse,
		parsed: map[string]ids{}, names: map[model]modelName{}, history: newHistory(),
	}
	s.forgetHost()
	if s.live {
		// The boot time is read only once, because the kernel's value moves whenever the clock is stepped.
		s.bootID, s.bootTime = readBoot(s.procFolder(&scanErrors{}))
	}
	return s, nil
}

// Once scans the machine in sysroot a single time. It finds no fault from a counter, since those need two readings.
func Once(sysroot string) (*nodemusterv1.Inventory, error) {
	s, err := New(sysroot)
	if err != nil {
		return nil, err
	}
	s.once = true
	return s.Scan()
}

// Scan returns the machine's inventory, which the caller must not modify. Anything that cannot be read is listed in the
// inventory. Scan returns an error only if the sysroot itself has gone.
func (s *Scanner) Scan() (*nodemusterv1.Inventory, error) {
	if err := checkSysroot(s.sysroot); err != nil {
		return nil, err
	}
	if !s.live {
		s.checkBoot()
	}
	p := s.readDevices()
	if p.sys.errs.incomplete {
		// The usual cause is a device that was being added or removed, so a second pass is likely to be complete.
		p = s.readDevices()
	}
	if p.bus.partial || !p.bus.matches(s.pci) {
		s.pci, s.tree = p.bus.report(), readTree(p.bus)
	}
	faults := p.findFaults()
	p.leaveOutLongLists()
	devices := p.devices()
	s.name(devices)
	s.previous = make(map[string]*nodemusterv1.Device, len(devices))
	for _, device := range devices {
		s.previous[device.GetPciAddress()] = device
	}
	inventory := &nodemusterv1.Inventory{
		Complete:   !p.sys.errs.incomplete,
		Devices:    fault.Attach(devices, faults),
		Faults:     faults,
		Pci:        s.pci,
		BootId:     s.bootID,
		BootTime:   s.bootTime,
		Unreadable: p.sys.errs.unreadable,
	}
	s.addHost(inventory, p.now)
	leaveOutExcessDevices(inventory)
	return inventory, nil
}

// checkSysroot returns an error for a mistyped path or an empty mount point, which would otherwise look like a machine
// with no devices.
func checkSysroot(sysroot string) error {
	entries, err := os.ReadDir(filepath.Join(sysroot, "sys"))
	if err == nil && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "bus" || e.Name() == "class" }) {
		err = errors.New("its sys has neither bus nor class")
	}
	if err != nil {
		return fmt.Errorf("sysroot %q must be the folder that holds sys/: %w", sysroot, err)
	}
	return nil
}
