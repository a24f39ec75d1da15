package sriov

import (
	"cmp"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// virtualFunction reads a function. One that cannot be read counts as in use.
func (r *reader) virtualFunction(address string) Function {
	f, err := r.function(address)
	if err != nil && f.Use == nil {
		f.Use = usef(UseUnknown, "may be in use: %v", err)
	}
	return f
}

func (r *reader) function(address string) (f Function, err error) {
	f.Address = address
	if f.Driver, err = r.link(devicePath(address, "driver")); err != nil {
		return f, err
	}
	if f.Driver == "" || needsOverride(f.Driver) {
		f.Use, err = r.directUse(f)
		return f, err
	}

	names, movedInterface, err := r.classDevices(devicePath(address, "net"))
	if err != nil {
		return f, err
	}
	rdma, movedRDMA, err := r.classDevices(devicePath(address, "infiniband"))
	if err != nil {
		return f, err
	}
	switch {
	case movedInterface:
		f.Use = usef(UseMoved, "has an interface in another network namespace")
	case movedRDMA:
		f.Use = usef(UseMoved, "has an RDMA device in another network namespace")
	case len(names)+len(rdma) == 0 && r.Live:
		// The driver's link appears before its probe starts, and iavf adds its interface some time after that has ended.
		f.Use = usef(UseUnknown, "may be in use: %s is still starting, or makes no interface", f.Driver)
	}
	for _, name := range names {
		use, err := r.addInterface(&f, name, len(names) > 1)
		if err != nil {
			return f, err
		}
		f.Use = cmp.Or(f.Use, use)
	}
	if f.Use == nil && r.Live {
		f.Use, err = r.rdmaUse(rdma, names)
	}
	return f, err
}

// directUse tells whether a program has a function that is bound to no network driver.
//
// vfio enables a PCI device when it is first opened, through its group or its own character device, and disables it
// when it is last closed. Anyone may read that count. Trying to open the group instead would need /dev/vfio, and would
// make a program that opens it at the same moment fail with EBUSY.
func (r *reader) directUse(f Function) (*Use, error) {
	count, err := r.text(devicePath(f.Address, "enable"))
	switch {
	case err != nil || count == "0":
		return nil, err
	case count != "" && isVFIO(f.Driver):
		return usef(UseVFIOOpen, "is open through %s", f.Driver), nil
	case !r.Live:
		return nil, nil
	case count == "":
		return usef(UseUnknown, "may be in use: it has left the PCI bus"), nil
	case machine.IsUserspaceDriver(f.Driver):
		return usef(UseUnknown, "may be in use: %s does not show whether it is open", f.Driver), nil
	default:
		// An unbind removes the driver's link first, and then waits for the program.
		return usef(UseUnknown, "may be in use: it is enabled, though no driver uses it"), nil
	}
}

// rdmaUse tells whether a program has opened one of a function's RDMA devices, or one in software on its interfaces.
func (r *reader) rdmaUse(devices, interfaces []string) (*Use, error) {
	soft, err := r.softRDMA()
	if err != nil {
		return nil, err
	}
	for _, name := range interfaces {
		devices = append(devices, soft[name]...)
	}
	for _, device := range devices {
		users, err := r.rdmaUsers()
		if err != nil {
			return nil, err
		}
		if count, known := users[device]; !known {
			return usef(UseUnknown, "may be in use: the kernel does not count the users of %s", device), nil
		} else if count > 0 {
			return usef(UseRDMA, "has an RDMA user on %s", device), nil
		}
	}
	return nil, nil
}

// listSoftRDMA finds Soft-RoCE devices, which sysfs does not put below a PCI function.
func (r *reader) listSoftRDMA() (map[string][]string, error) {
	const class = "sys/class/infiniband"
	devices, err := r.names(class)
	byInterface := map[string][]string{}
	for _, device := range devices {
		if parent, _ := r.text(class + "/" + device + "/parent"); parent != "" {
			byInterface[parent] = append(byInterface[parent], device)
		}
	}
	return byInterface, err
}
