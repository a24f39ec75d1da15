package sriovtest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	devices   = "sys/bus/pci/devices/"
	drivers   = "sys/bus/pci/drivers/"
	probeFile = "sys/bus/pci/drivers_probe"

	numVFs    = "sriov_numvfs"
	autoprobe = "sriov_drivers_autoprobe"
	override  = "driver_override"
)

// Write handles a write as sysfs would. It blocks while the adapter hangs, or while a function that it must take from
// VFIO is open.
func (k *Kernel) Write(name, value string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := Write{name, value}
	k.receive(w)
	for k.isBlocked(w) {
		k.changed.Wait()
	}
	if err := k.handle(w); err != nil {
		return &fs.PathError{Op: "write", Path: name, Err: err}
	}
	return nil
}

// subject returns the device that a write is about, and the attribute if that is in the device's folder.
func (w Write) subject() (address, attribute string) {
	if rest, ok := strings.CutPrefix(w.Name, devices); ok {
		address, attribute, _ = strings.Cut(rest, "/")
		return address, attribute
	}
	return w.Value, ""
}

// disturbs reports whether a write would take a function, or its link, from whoever uses it.
func (w Write) disturbs(address string, f *function) bool {
	switch subject, attribute := w.subject(); subject {
	case f.adapter.Address:
		return attribute == numVFs && w.Value == "0" || path.Base(attribute) == "mtu"
	case address:
		return path.Base(w.Name) == "unbind" || path.Base(attribute) == "mtu"
	}
	return false
}

func (k *Kernel) receive(w Write) {
	k.writes = append(k.writes, w)
	for address, f := range k.functions {
		if f.use != unused && w.disturbs(address, f) {
			k.harm = append(k.harm, fmt.Sprintf("%q was written to %s while %s was in use", w.Value, w.Name, address))
		}
	}
}

func (k *Kernel) isBlocked(w Write) bool {
	subject, _ := w.subject()
	for address, f := range k.functions {
		if address == subject && f.adapter.hung || f.use == open && w.disturbs(address, f) && path.Base(w.Name) != "mtu" {
			return true
		}
	}
	a := k.adapter(subject)
	return a != nil && a.hung
}

func (k *Kernel) handle(w Write) error {
	address, attribute := w.subject()
	a, f := k.adapter(address), k.functions[address]
	if _, err := os.Stat(k.path(w.Name)); err != nil && (attribute != override || f == nil) {
		return unix.ENOENT
	}
	switch {
	case attribute == "" && f == nil:
		return unix.ENODEV
	case attribute == "":
		return k.handleBus(w.Name, address, f)
	case attribute == numVFs:
		return k.setCount(a, w.Value)
	case path.Base(attribute) == "mtu":
		if mtu, err := strconv.Atoi(w.Value); err != nil || mtu < 68 || mtu > MaxMTU || f != nil && mtu > MaxVFMTU {
			return unix.EINVAL
		}
	case attribute != override && attribute != autoprobe:
		return unix.EACCES
	}
	return k.tree.SetFile(w.Name, w.Value)
}

func (k *Kernel) setCount(a *adapter, value string) error {
	parsed, err := strconv.ParseUint(value, 10, 16)
	count := int(parsed)
	switch {
	case err != nil:
		return unix.EINVAL
	case count > a.TotalVFs:
		return unix.ERANGE
	case count == a.NumVFs:
		return nil
	case count == 0:
		return errors.Join(k.showCount(a, 0), k.removeFunctions(a))
	case a.NumVFs > 0:
		return unix.EBUSY
	}
	a.NumVFs = min(count, a.limit)
	if err := k.showCount(a, a.NumVFs); err != nil || a.postponed {
		return err
	}
	return k.addFunctions(a)
}

// showCount leaves a file that is already right alone, so that it cannot overwrite another process's next write.
func (k *Kernel) showCount(a *adapter, count int) error {
	if value := strconv.Itoa(count); k.read(devices+a.Address+"/"+numVFs) != value {
		return k.tree.Set(a.Address, numVFs, value)
	}
	return nil
}

func (k *Kernel) handleBus(name, address string, f *function) error {
	driver := path.Base(path.Dir(name))
	switch {
	case name == probeFile:
		// The write succeeds even if no driver takes the function.
		driver = cmp.Or(k.read(devices+address+"/"+override), f.adapter.vfDriver())
		if f.driver != "" || !k.accepts(driver, address) {
			return nil
		}
	case path.Base(name) == "unbind":
		if f.driver != driver {
			return unix.ENODEV
		}
		driver = ""
	case !k.accepts(driver, address):
		return unix.ENODEV
	case f.driver != "":
		return unix.EBUSY
	}
	if driver == VFIO && f.adapter.IOMMUGroup == "" {
		return unix.EINVAL
	}
	return k.setDriver(address, driver)
}

func (k *Kernel) path(name string) string { return filepath.Join(k.Root, name) }

func (k *Kernel) read(name string) string {
	content, _ := os.ReadFile(k.path(name))
	return strings.TrimSpace(string(content))
}
