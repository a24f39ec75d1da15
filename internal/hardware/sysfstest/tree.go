package sysfstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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

// FallOffBus leaves a device listed under its cached ids, while every live read gives all ones.
func (t *Tree) FallOffBus(address string) error {
	return t.write(address, attributes{
		"config":         strings.Repeat("\xff", 64),
		"max_link_speed": "Unknown", "max_link_width": "63",
		"current_link_speed": "Unknown", "current_link_width": "63",
	})
}

// Sleep powers a device down. Its live reads then look like those of a dead one.
func (t *Tree) Sleep(address string) error {
	if err := t.write(address, attributes{"power_state": "D3cold", "power/runtime_status": "suspended"}); err != nil {
		return err
	}
	return t.FallOffBus(address)
}

// PortDown pulls the cables from a NIC: its interfaces and RDMA ports go down.
func (t *Tree) PortDown(address string) error {
	device, files := t.devices[address], attributes{}
	for _, iface := range device.Interfaces {
		dir := device.interfaceDir(iface.Name)
		files[dir+"/operstate"], files[dir+"/speed"] = "down", "-1"
	}
	for _, port := range device.RDMAPorts {
		files[port.dir()+"/state"] = "1: DOWN"
	}
	return t.write(address, files)
}

// MoveToPod moves a NIC's interfaces into another network namespace, where the host cannot see them.
func (t *Tree) MoveToPod(address string) error {
	device := t.devices[address]
	for _, iface := range device.Interfaces {
		if err := t.hide(address, device.interfaceDir(iface.Name)); err != nil {
			return err
		}
	}
	return nil
}

// Bind gives a NIC to a driver that makes no interfaces or RDMA devices, such as vfio-pci. The empty name leaves it with no driver.
func (t *Tree) Bind(address, driver string) error {
	return errors.Join(t.setDriver(address, driver), t.hide(address, t.devices[address].interfaceDir("")), t.hide(address, "infiniband"))
}

// hide takes one of a device's folders away in a single step, as the kernel does.
func (t *Tree) hide(address, dir string) error {
	hidden := filepath.Join(t.Root, ".hidden")
	if err := os.Rename(t.Path(address, dir), hidden); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.RemoveAll(hidden)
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
		// The file is replaced with a rename, because a real sysfs attribute is never seen half written.
		file, draft := t.inSys(filepath.Join(device.dir(), name)), filepath.Join(t.Root, ".draft")
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(draft, []byte(content+"\n"), 0o644), os.Rename(draft, file)); err != nil {
			return err
		}
	}
	return nil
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
