package sysfstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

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

// Unbind leaves a device with no driver, and so with no interfaces or RDMA devices.
func (t *Tree) Unbind(address string) error { return t.Bind(address, "") }

// SetExclusiveRDMA chooses whether each RDMA device belongs to one network namespace, or is shared among all.
func (t *Tree) SetExclusiveRDMA(exclusive bool) error {
	mode := "Y"
	if exclusive {
		mode = "N"
	}
	return t.SetFile("sys/module/ib_core/parameters/netns_mode", mode)
}

// HideRDMA takes a NIC's RDMA devices out of the host's sight, and leaves its interfaces.
func (t *Tree) HideRDMA(address string) error {
	for _, port := range t.devices[address].RDMAPorts {
		if err := t.hide(address, "infiniband/"+port.Device); err != nil {
			return err
		}
	}
	return nil
}

// MoveAllToPod moves a NIC's interfaces and then its RDMA devices into a pod. A kernel allows that only after SetExclusiveRDMA.
func (t *Tree) MoveAllToPod(address string) error {
	return errors.Join(t.MoveToPod(address), t.HideRDMA(address))
}

// SlowPort sets the rate of a NIC's RDMA ports, and the speed of its interfaces.
func (t *Tree) SlowPort(address string, rateGbps int) error {
	device, files := t.devices[address], attributes{}
	for _, iface := range device.Interfaces {
		files[device.interfaceDir(iface.Name)+"/speed"] = fmt.Sprint(rateGbps * 1000)
	}
	for _, port := range device.RDMAPorts {
		files[port.dir()+"/rate"] = fmt.Sprintf("%d Gb/sec (4X)", rateGbps)
	}
	return t.write(address, files)
}

// UnreadablePorts makes reads of the state of a NIC's RDMA ports fail.
func (t *Tree) UnreadablePorts(address string) error {
	for _, port := range t.devices[address].RDMAPorts {
		if err := t.Unreadable(address, port.dir()+"/state"); err != nil {
			return err
		}
	}
	return nil
}

// Unreadable makes reads of one of a device's attributes fail, by replacing it with a link to itself.
func (t *Tree) Unreadable(address, attribute string) error {
	draft := filepath.Join(t.Root, ".draft")
	return errors.Join(os.Symlink(filepath.Base(attribute), draft), os.Rename(draft, t.Path(address, attribute)))
}
