package sysfstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// attributes is file contents by relative path.
type attributes map[string]string

// Tree is a Machine that has been written to disk. A probe may scan it while a test changes it.
type Tree struct {
	// Root is the folder that holds sys/.
	Root    string
	devices map[string]Device
}

// Add plugs a device in.
func (t *Tree) Add(device Device) error {
	t.devices[device.Address] = device
	return t.Restore(device.Address)
}

// Restore undoes whatever was done to a device: it is on the bus and awake, with its own driver and its ports up.
func (t *Tree) Restore(address string) error {
	device := t.devices[address]
	if err := t.write(address, device.files()); err != nil {
		return err
	}
	if err := t.setDriver(address, device.Driver); err != nil {
		return err
	}
	links := device.links()
	entry := busEntry(address)
	for name, target := range links {
		if name != entry {
			if err := t.link(name, target); err != nil {
				return err
			}
		}
	}
	return t.link(entry, links[entry]) // last, so that no scan finds half a device
}

// Remove unplugs a device, as when the kernel drops it or does not find it at boot.
func (t *Tree) Remove(address string) error {
	if err := os.Remove(t.Path(address)); err != nil {
		return err
	}
	return os.RemoveAll(t.inSys(t.devices[address].dir()))
}

func (t *Tree) setDriver(address, driver string) error {
	name := filepath.Join(t.devices[address].dir(), "driver")
	if current, _ := os.Readlink(t.inSys(name)); filepath.Base(current) == driver {
		return nil
	}
	if err := os.RemoveAll(t.inSys(name)); err != nil || driver == "" {
		return err
	}
	return t.link(name, "bus/pci/drivers/"+driver)
}

// Set writes one of a device's attributes.
func (t *Tree) Set(address, attribute, value string) error {
	return t.write(address, attributes{attribute: value})
}

// Path returns the path of a device's entry on the bus, or of something in it.
func (t *Tree) Path(address string, within ...string) string {
	return filepath.Join(t.inSys(busEntry(address)), filepath.Join(within...))
}

func (t *Tree) inSys(name string) string {
	return filepath.Join(t.Root, "sys", name)
}

func (t *Tree) write(address string, files attributes) error {
	device, ok := t.devices[address]
	if !ok {
		return fmt.Errorf("the machine has no device %s", address)
	}
	for name, content := range files {
		if err := t.SetFile(filepath.Join("sys", device.dir(), name), content); err != nil {
			return err
		}
	}
	return nil
}

// SetFile writes a file whose name is relative to the Root, such as proc/stat.
func (t *Tree) SetFile(name, content string) error {
	// The file is replaced with a rename, because a real sysfs attribute is never seen half written.
	file, draft := filepath.Join(t.Root, name), filepath.Join(t.Root, ".draft")
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(draft, []byte(content+"\n"), 0o644), os.Rename(draft, file))
}

func (t *Tree) link(name, target string) error {
	relative, err := filepath.Rel(filepath.Dir(name), target)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(t.inSys(name)), 0o755)
	}
	if err == nil {
		err = os.Symlink(relative, t.inSys(name))
	}
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}
