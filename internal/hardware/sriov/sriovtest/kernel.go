// Package sriovtest plays the kernel's part in SR-IOV on a synthetic sysfs tree.
//
// Code in the same process gives Kernel.Write to sriov.Options, and gets the kernel's errors and blocking. For another
// process, which just writes the tree's files, run Kernel.Watch.
package sriovtest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// The most that the interfaces of a physical and of a virtual function accept.
const (
	MaxMTU   = 9978
	MaxVFMTU = 9216
)

// VFIO is the userspace driver that a Kernel has loaded.
const VFIO = "vfio-pci"

// Kernel is a machine whose adapters follow the kernel's rules. Its methods may be called concurrently.
type Kernel struct {
	// Root is the sysroot.
	Root string

	mu        sync.Mutex
	changed   *sync.Cond // wakes the writes that are blocked
	tree      *sysfstest.Tree
	adapters  []*adapter
	functions map[string]*function // the virtual functions that exist
	writes    []Write
	harm      []string
}

type adapter struct {
	sysfstest.Device // NumVFs is the present count

	limit           int
	hung, postponed bool
}

type function struct {
	adapter *adapter
	driver  string
	use     use
}

// Write is a write that the kernel has received. Name is relative to the Root.
type Write struct{ Name, Value string }

// New writes a machine into a folder. Each device that has TotalVFs is an adapter, and starts with NumVFs functions of
// the Kernel's making. The machine's own virtual functions only say which of those are bound to VFIO. The IOMMU is on.
func New(root string, machine sysfstest.Machine) (*Kernel, error) {
	k := &Kernel{Root: root, functions: map[string]*function{}}
	k.changed = sync.NewCond(&k.mu)
	var physical sysfstest.Machine
	for i, device := range machine {
		if device.TotalVFs > 0 {
			device.IOMMUGroup = cmp.Or(device.IOMMUGroup, fmt.Sprint(1000+i))
			k.adapters = append(k.adapters, &adapter{Device: device, limit: device.TotalVFs})
		}
		if device.Physfn == "" {
			physical = append(physical, device)
		}
	}
	var err error
	if k.tree, err = physical.Write(root); err != nil {
		return nil, err
	}
	err = errors.Join(k.tree.SetFile(probeFile, ""), k.LoadDriver(VFIO))
	for _, a := range k.adapters {
		err = errors.Join(err, k.LoadDriver(a.Driver), k.LoadDriver(a.vfDriver()), k.tree.Set(a.Address, autoprobe, "1"), k.addFunctions(a))
	}
	for _, device := range machine {
		if k.functions[device.Address] != nil && device.Driver == VFIO {
			err = errors.Join(err, k.tree.Set(device.Address, override, VFIO), k.setDriver(device.Address, VFIO))
		}
	}
	return k, err
}

// Change calls a function with the tree, while the Kernel leaves that alone.
func (k *Kernel) Change(change func(*sysfstest.Tree) error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return change(k.tree)
}

// LoadDriver loads a PCI driver.
func (k *Kernel) LoadDriver(name string) error {
	return k.Change(func(tree *sysfstest.Tree) error {
		return errors.Join(tree.SetFile(drivers+name+"/bind", ""), tree.SetFile(drivers+name+"/unbind", ""))
	})
}

// UnloadDriver unloads a driver to which nothing is bound.
func (k *Kernel) UnloadDriver(name string) error {
	return k.Change(func(*sysfstest.Tree) error { return os.RemoveAll(filepath.Join(k.Root, drivers, name)) })
}

// DisableIOMMU turns the IOMMU off. Call it while there are no virtual functions.
func (k *Kernel) DisableIOMMU() error {
	return k.Change(func(tree *sysfstest.Tree) (err error) {
		for _, a := range k.adapters {
			a.IOMMUGroup = ""
			err = errors.Join(err, os.Remove(tree.Path(a.Address, "iommu_group")))
		}
		return err
	})
}

// Reboot removes every virtual function, resets the adapters' MTUs and empties run/. It leaves the boot id to the caller.
func (k *Kernel) Reboot() error {
	return k.Change(func(tree *sysfstest.Tree) error {
		err := os.RemoveAll(filepath.Join(k.Root, "run"))
		for _, a := range k.adapters {
			err = errors.Join(err, k.removeFunctions(a), tree.Set(a.Address, numVFs, "0"), tree.Set(a.Address, autoprobe, "1"))
			for _, i := range a.Interfaces {
				err = errors.Join(err, tree.Set(a.Address, "net/"+i.Name+"/mtu", "1500"))
			}
		}
		return err
	})
}

// Writes returns the writes so far, including those that failed or are blocked.
func (k *Kernel) Writes() []Write {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.writes)
}

// Harm describes each write so far that disturbed a virtual function in use.
func (k *Kernel) Harm() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.harm)
}

// adapter returns nil if the address is not an adapter's.
func (k *Kernel) adapter(address string) *adapter {
	for _, a := range k.adapters {
		if a.Address == address {
			return a
		}
	}
	return nil
}
