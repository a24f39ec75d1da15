package sriov

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

var errChanging = problemf(Busy, "virtual functions are being added or removed")

// reader makes one reading of an adapter or a function. It asks netlink each question once, and only if it has to.
type reader struct {
	files

	addresses    func() (map[int]string, error) // one address, by interface index
	hiddenUppers func() (map[int]string, error) // an upper device in another namespace, by interface index
	rdmaUsers    func() (map[string]uint64, error)
	softRDMA     func() (map[string][]string, error) // by interface name
	// skipDown saves the search for hidden upper devices, which visits every namespace, if the interface is down.
	skipDown bool
}

func newReader(root sysroot.Root) *reader {
	r := &reader{
		files: files{root}, addresses: sync.OnceValues(listAddresses),
		hiddenUppers: sync.OnceValues(listHiddenUppers), rdmaUsers: sync.OnceValues(countRDMAUsers),
	}
	r.softRDMA = sync.OnceValues(r.listSoftRDMA)
	return r
}

func (r *reader) state(address string) (State, error) {
	entries, err := r.List(devicePath(address), maxEntries)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, problemf(NotFound, "the device is not on the PCI bus")
	}
	var state State
	if err == nil {
		err = r.fill(&state, address, entries)
	}
	if errors.Is(err, errChanging) {
		return State{}, err
	} else if err != nil {
		return State{}, problemf(Unreadable, "%v", err)
	}
	return state, nil
}

func (r *reader) fill(state *State, address string, entries []string) (err error) {
	if state.PF, err = r.function(address); err != nil {
		return err
	}
	if state.Drivers, err = r.names(driversFolder); err != nil {
		return err
	}
	state.Unfinished = readRecord(r.Root, address)
	if !slices.Contains(entries, "sriov_totalvfs") {
		return nil
	}
	if state.TotalVFs, err = r.number(devicePath(address, "sriov_totalvfs")); err != nil {
		return err
	}
	virtual, err := r.listVFs(address, entries)
	if err != nil {
		return err
	}
	if state.NumVFs, err = r.countVFs(state.PF, entries, len(virtual)); err != nil {
		return err
	}
	for _, address := range virtual {
		state.VFs = append(state.VFs, r.virtualFunction(address))
	}
	state.IOMMU = slices.Contains(entries, "iommu_group")
	if !r.Live {
		r.completeCopy(state)
	}
	return nil
}

// listVFs returns the sorted addresses of an adapter's virtual functions.
func (r *reader) listVFs(adapter string, entries []string) ([]string, error) {
	if !r.Live {
		return r.listCopiedVFs(adapter, entries)
	}
	return r.followVirtfnLinks(adapter, entries)
}

func (r *reader) followVirtfnLinks(adapter string, entries []string) ([]string, error) {
	var addresses []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry, "virtfn") {
			continue
		}
		address, err := r.link(devicePath(adapter, entry))
		if err != nil {
			return nil, err
		}
		if sysroot.IsPCIAddress(address) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses, nil
}

// countVFs never reads a running kernel's sriov_numvfs. That takes the device's lock, which a change of the count holds
// for as long as a virtual function is open, and the read cannot be interrupted.
func (r *reader) countVFs(pf Function, entries []string, linked int) (int, error) {
	if !r.Live {
		return r.number(devicePath(pf.Address, "sriov_numvfs"))
	}
	// The kernel removes the links from virtfn0 upwards, and sets its own count after the last has come or gone.
	if linked > 0 && !slices.Contains(entries, "virtfn0") {
		return 0, errChanging
	}
	if len(pf.Interfaces) == 0 {
		return linked, nil
	}
	index, err := r.number(devicePath(pf.Address, "net", pf.Interfaces[0].Name, "ifindex"))
	if err != nil {
		return 0, err
	}
	count, err := LinkNumVFs(index)
	if err == nil && count != linked {
		err = errChanging
	}
	return count, err
}
