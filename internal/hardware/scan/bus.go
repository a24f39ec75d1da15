package scan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jaypipes/ghw"
	"golang.org/x/sys/unix"
	"k8s.io/utils/ptr"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	busPath = "bus/pci/devices"
	// maxFunctions is as many as an inventory may list.
	maxFunctions = 16384
)

var hostBridgePattern = regexp.MustCompile(`^pci[0-9a-f]{4,8}:[0-9a-f]{2}$`)

// modaliasParser identifies a device from its modalias file. It returns nil if the text is not a valid modalias.
type modaliasParser func(address, modalias string) *ghw.PCIDevice

// model is a kind of PCI device. Each id is four hex digits.
type model struct{ vendor, device string }

// function is one entry on the PCI bus. Its model is empty if any of its ids could not be read.
type function struct {
	ids
	address  string
	totalVFs *int32
	// lacksSRIOV is true if it is known to have no sriov_totalvfs.
	lacksSRIOV bool
	physfn     string // read only for the functions that are reported as devices
	dir        folder
}

// bus is the PCI functions, sorted by address.
type bus struct {
	functions []function
	byAddress map[string]int // indexes into functions
	partial   bool           // some functions may be unlisted
}

// find returns the function at an address, or the zero value.
func (b bus) find(address string) function {
	if i, ok := b.byAddress[address]; ok {
		return b.functions[i]
	}
	return function{}
}

// forgetIDs leaves a function listed with no ids, which says that nothing is known of it.
func (b bus) forgetIDs(address string) {
	f := &b.functions[b.byAddress[address]]
	f.ids = ids{class: f.class}
}

// matches reports whether the bus is as an earlier report listed it.
func (b bus) matches(report []*nodemusterv1.PciFunction) bool {
	return slices.EqualFunc(b.functions, report, func(f function, old *nodemusterv1.PciFunction) bool {
		oldIDs := ids{
			model:     model{old.GetVendorId(), old.GetDeviceId()},
			subsystem: model{old.GetSubsystemVendorId(), old.GetSubsystemDeviceId()},
			class:     old.GetPciClass(),
		}
		return f.address == old.GetPciAddress() && f.ids == oldIDs && ptr.Equal(f.totalVFs, old.TotalVfs)
	})
}

// report returns the bus as an inventory lists it.
func (b bus) report() []*nodemusterv1.PciFunction {
	if b.partial {
		return nil
	}
	list := make([]*nodemusterv1.PciFunction, len(b.functions))
	for i, f := range b.functions {
		list[i] = &nodemusterv1.PciFunction{
			PciAddress: f.address, VendorId: f.vendor, DeviceId: f.device, PciClass: f.class,
			SubsystemVendorId: f.subsystem.vendor, SubsystemDeviceId: f.subsystem.device, TotalVfs: f.totalVFs,
		}
	}
	return list
}

// readBus identifies each PCI function separately, so that an unreadable one does not hide the others.
func (s *Scanner) readBus(sys folder) bus {
	// Most of a scan's time goes on walking paths, so the functions' ids are opened from their common folder.
	busfd, err := unix.Open(sys.sub(busPath).path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		sys.recordIncomplete(busPath, err)
		return bus{partial: true}
	}
	defer unix.Close(busfd)
	addresses, err := sys.sub(busPath).names()
	if err == nil && len(addresses) == 0 && !s.live {
		// A live machine may have no PCI devices, but an empty list in a copy of sysfs more likely means a bad copy.
		err = errors.New("empty")
	}
	if len(addresses) > maxFunctions {
		err = fmt.Errorf("more than %d functions", maxFunctions)
	}
	if err != nil {
		sys.recordIncomplete(busPath, err)
	}
	// The names are sorted already, but a domain can have more than four digits.
	slices.SortStableFunc(addresses, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	b := bus{functions: make([]function, 0, len(addresses)), byAddress: make(map[string]int, len(addresses)), partial: err != nil}
	for _, address := range addresses {
		f := function{address: address, dir: folder{path: sys.path + "/" + busPath + "/" + address, subject: address, errs: sys.errs}}
		if s.tree[address] == nil && !sysroot.IsPCIAddress(address) {
			f.dir.recordIncomplete("", errors.New("not a PCI address"))
			continue
		}
		s.identify(busfd, &f)
		s.readTotalVFs(busfd, &f)
		b.byAddress[address] = len(b.functions)
		b.functions = append(b.functions, f)
	}
	s.lastBus = b
	return b
}

// path returns the host bridge and the bridges above a function, outermost first.
func (f function) path() []string {
	var path []string
	for step := range strings.SplitSeq(f.dir.target(""), "/") {
		if hostBridgePattern.MatchString(step) || path != nil && step != f.address && sysroot.IsPCIAddress(step) {
			path = append(path, step)
		}
	}
	return path
}

// slot is the address without its function number.
func (f function) slot() string {
	return f.address[:len(f.address)-len(".0")]
}
