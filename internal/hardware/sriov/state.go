// Package sriov reads and configures the virtual functions of network adapters, through sysfs.
//
// Host.Read returns an adapter's State, Compare says what it would take to reach a Want, and Host.Apply does that.
// Netlink is only ever asked, and only when the sysroot is the running kernel's.
package sriov

import (
	"fmt"
	"regexp"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Want is how an adapter should be configured.
type Want struct {
	NumVFs int `json:"numVfs"`
	// MTU is for the virtual functions' interfaces, and the least for the physical function's. Zero leaves both alone.
	MTU int `json:"mtu,omitempty"`
	// Driver is for the virtual functions. If it is empty, the kernel chooses.
	Driver string `json:"driver,omitempty"`
}

// String describes the configuration, as in "8 virtual functions, MTU 9000, vfio-pci".
func (w Want) String() string {
	text := fmt.Sprint(w.NumVFs, " virtual functions")
	if w.NumVFs > 0 && w.MTU > 0 {
		text += fmt.Sprint(", MTU ", w.MTU)
	}
	if w.NumVFs > 0 && w.Driver != "" {
		text += ", " + w.Driver
	}
	return text
}

// State is what was read of one physical function and its virtual functions.
type State struct {
	// PF is the physical function. The adapter is idle if this is not in use.
	PF Function
	// TotalVFs is zero if the device has no SR-IOV, or its firmware has turned that off.
	TotalVFs, NumVFs int
	// VFs is sorted by address. Only a copied sysroot can list more or fewer than NumVFs.
	VFs []Function
	// IOMMU is true if an IOMMU isolates the adapter.
	IOMMU bool
	// CannotProbe is true under a copied sysroot that has no way to ask for the kernel's own driver. A function with no
	// driver is then left as it is.
	CannotProbe bool
	// Drivers names the PCI drivers that are loaded.
	Drivers []string
	// Unfinished is set if Apply began to set up new functions for this Want, and failed or was killed.
	Unfinished *Want
}

// Function is a physical or a virtual function.
type Function struct {
	Address string
	// Driver is empty if none is bound.
	Driver string
	// Interfaces has those in the host's namespace, without switchdev representors and IPoIB children.
	Interfaces []Interface
	// Use is nil if the function is known not to be in use.
	Use *Use
}

// Interface is a network interface. Its name is as the kernel has it, and need not be valid UTF-8.
type Interface struct {
	Name string
	MTU  int
	// MinMTU and MaxMTU are zero if they are not known, as under a copied sysroot.
	MinMTU, MaxMTU int
}

// Use is the first reason found to count a function as in use.
type Use struct {
	Kind UseKind
	// Phrase follows the function's address in a status, as in "has the address 192.0.2.1/24". It is printable text.
	Phrase string
}

// UseKind is a way in which a function can be in use.
type UseKind string

// The kinds of use.
const (
	UseMoved    UseKind = "Moved" // an interface or an RDMA device is in another network namespace
	UseAddress  UseKind = "Address"
	UseUpper    UseKind = "UpperDevice"
	UseRDMA     UseKind = "RdmaUser"
	UseVFIOOpen UseKind = "VfioOpen"
	UseUnknown  UseKind = "Unknown"
)

func (f Function) usedAs(kind UseKind) bool { return f.Use != nil && f.Use.Kind == kind }

var driverPattern = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// stubDriver only keeps other drivers away from a function.
const stubDriver = "pci-stub"

// needsOverride reports whether a driver lists no devices of its own, and so binds only through driver_override. Such
// a driver makes no interfaces.
func needsOverride(driver string) bool {
	return machine.IsUserspaceDriver(driver) || driver == stubDriver
}
