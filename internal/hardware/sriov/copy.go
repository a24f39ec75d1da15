package sriov

import (
	"slices"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// A copied sysroot may lack links and empty folders that a running kernel always has. This file makes up for that.

// listCopiedVFs finds virtual functions by the links in either direction, and leaves out those that are not on the bus.
func (r *reader) listCopiedVFs(adapter string, entries []string) ([]string, error) {
	linked, err := r.followVirtfnLinks(adapter, entries)
	if err != nil {
		return nil, err
	}
	bus, err := r.names(devicesFolder)
	return slices.DeleteFunc(bus, func(address string) bool {
		physfn, _ := r.link(devicePath(address, "physfn"))
		return !sysroot.IsPCIAddress(address) || physfn != adapter && !slices.Contains(linked, address)
	}), err
}

func (r *reader) completeCopy(state *State) {
	groups, _ := r.names("sys/kernel/iommu_groups")
	state.IOMMU = state.IOMMU || len(groups) > 0
	for _, f := range state.VFs {
		group, _ := r.link(devicePath(f.Address, "iommu_group"))
		state.IOMMU = state.IOMMU || group != ""
	}
	for _, f := range append([]Function{state.PF}, state.VFs...) {
		if f.Driver != "" && !slices.Contains(state.Drivers, f.Driver) {
			state.Drivers = append(state.Drivers, f.Driver)
		}
	}
	_, err := r.stat(probeFile)
	state.CannotProbe = err != nil
	r.markLacking(state.VFs, "net", "interface")
	r.markLacking(state.VFs, "infiniband", "RDMA device")
}

// markLacking counts a function as in use if it lacks a folder that another with the same driver has.
func (r *reader) markLacking(functions []Function, folder, thing string) {
	has, driverMakes := make([]bool, len(functions)), map[string]bool{}
	for i, f := range functions {
		if _, err := r.stat(devicePath(f.Address, folder)); err == nil && f.Driver != "" {
			has[i], driverMakes[f.Driver] = true, true
		}
	}
	for i, f := range functions {
		if f.Use == nil && !has[i] && driverMakes[f.Driver] {
			functions[i].Use = usef(UseUnknown, "may be in use: unlike the others, it has no %s on the host", thing)
		}
	}
}
