// Package scan reads a machine's GPUs, NICs and GPU switches from sysfs. It
// needs no privilege, vendor driver or subprocess.
package scan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

// Scanner scans one machine again and again. It is not safe for concurrent use.
type Scanner struct {
	sysroot  string
	live     bool // the running kernel's sysfs, not a copy of some machine's
	bootID   string
	bootTime *timestamppb.Timestamp
	parse    modaliasParser
	names    map[model]modelName
	previous map[string]*nodemusterv1.Device // by address; speaks for devices that are asleep
}

// New returns a Scanner of the sys folder in sysroot, or an error if there is none.
func New(sysroot string) (*Scanner, error) {
	if err := checkSysroot(sysroot); err != nil {
		return nil, err
	}
	parse, err := newModaliasParser()
	if err != nil {
		return nil, err
	}
	s := &Scanner{sysroot: sysroot, live: isSysfs(filepath.Join(sysroot, "sys")), parse: parse, names: map[model]modelName{}}
	if s.live {
		// Read once: the kernel's boot time moves whenever the clock is stepped.
		s.bootID, s.bootTime = readBoot()
	}
	return s, nil
}

// Once scans the machine in sysroot a single time.
func Once(sysroot string) (*nodemusterv1.Inventory, error) {
	s, err := New(sysroot)
	if err != nil {
		return nil, err
	}
	return s.Scan()
}

// Scan returns the machine's inventory, which the caller must not change. What
// cannot be read is listed in it; the only error is a sysroot that has gone.
func (s *Scanner) Scan() (*nodemusterv1.Inventory, error) {
	if err := checkSysroot(s.sysroot); err != nil {
		return nil, err
	}
	inventory := s.scan()
	if !inventory.GetComplete() {
		// Most often a device was on its way in or out.
		inventory = s.scan()
	}
	s.previous = make(map[string]*nodemusterv1.Device, len(inventory.GetDevices()))
	for _, device := range inventory.GetDevices() {
		s.previous[device.GetPciAddress()] = device
	}
	return inventory, nil
}

func (s *Scanner) scan() *nodemusterv1.Inventory {
	errs := &scanErrors{}
	sys := folder{path: filepath.Join(s.sysroot, "sys"), subject: "sys", errs: errs}
	var host *network
	if s.live {
		host = readNetwork(sys.sub("class/net"))
	}

	var devices []*nodemusterv1.Device
	bus := s.readBus(sys)
	for _, function := range bus.functions {
		kind := bus.classify(function)
		if kind == other {
			continue
		}
		if device := readDevice(function, kind, host, s.previous[function.address]); device != nil {
			devices = append(devices, device)
		}
	}
	slices.SortFunc(devices, topology.ByAddress)
	s.name(devices)
	return &nodemusterv1.Inventory{
		Complete:   !errs.incomplete,
		Devices:    devices,
		BootId:     s.bootID,
		BootTime:   s.bootTime,
		Unreadable: errs.unreadable,
	}
}

// checkSysroot keeps a mistyped path, or a mount point with nothing on it, from passing for an empty machine.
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
