package sriov

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	devicesFolder = "sys/bus/pci/devices"
	driversFolder = "sys/bus/pci/drivers"
	probeFile     = "sys/bus/pci/drivers_probe"

	// maxEntries is more than the functions that a PCI domain can have.
	maxEntries   = 1 << 17
	maxAttribute = 256
)

func devicePath(address string, within ...string) string {
	return path.Join(devicesFolder, address, path.Join(within...))
}

// files reads sysfs.
type files struct{ sysroot.Root }

// text returns an attribute, or "" if there is none. Drivers answer EOPNOTSUPP for what they do not have.
func (f files) text(name string) (string, error) {
	content, err := f.Read(name, maxAttribute)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EOPNOTSUPP) {
		return "", nil
	}
	return strings.TrimSpace(string(content)), err
}

// number returns an attribute that must exist.
func (f files) number(name string) (int, error) {
	content, err := f.Read(name, maxAttribute)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(strings.TrimSpace(string(content)), 10, 31)
	return int(n), sysroot.Error(name, errors.Unwrap(err))
}

// names lists a folder, which need not exist.
func (f files) names(name string) ([]string, error) {
	names, err := f.List(name, maxEntries)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// link returns the name of what a link points to, or "" if there is no link. The link may dangle in a copy.
func (f files) link(name string) (string, error) {
	resolved, err := f.Resolve(name)
	if err != nil {
		return "", sysroot.Error(name, err)
	}
	target, err := os.Readlink(resolved)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", sysroot.Error(name, err)
	}
	return path.Base(target), nil
}

func (f files) stat(name string) (stat unix.Stat_t, err error) {
	resolved, err := f.Resolve(name)
	if err == nil {
		err = unix.Stat(resolved, &stat)
	}
	return stat, sysroot.Error(name, err)
}

// classDevices lists a function's net or infiniband folder, and reports whether it has entries in another namespace.
//
// The kernel hides those, but keeps the folder, and still counts them among its links. A copy shows only that the
// folder is empty.
func (f files) classDevices(folder string) (names []string, hidden bool, err error) {
	stat, err := f.stat(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	names, err = f.List(folder, maxEntries)
	const ownLinks = 2 // its name, and its "."
	return names, len(names) == 0 || f.Live && int(stat.Nlink) > len(names)+ownLinks, err
}
