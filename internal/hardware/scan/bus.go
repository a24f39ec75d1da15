package scan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jaypipes/ghw"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	busPath = "bus/pci/devices"
	// maxFunctions is as many as an inventory may list.
	maxFunctions = 16384
)

var (
	addressPattern    = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	hostBridgePattern = regexp.MustCompile(`^pci[0-9a-f]{4,8}:[0-9a-f]{2}$`)
)

// modaliasParser identifies a device from its modalias file. It returns nil if the text is not a valid modalias.
type modaliasParser func(address, modalias string) *ghw.PCIDevice

// model is a kind of PCI device. Each id is four hex digits.
type model struct{ vendor, device string }

// function is one entry on the PCI bus. Its model is empty if any of its ids could not be read.
type function struct {
	model
	address string
	class   string // and subclass
	physfn  string // read only for the functions that are reported as devices
	dir     folder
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
	b.functions[b.byAddress[address]].model = model{}
}

// matches reports whether the bus is as an earlier report listed it.
func (b bus) matches(report []*nodemusterv1.PciFunction) bool {
	return slices.EqualFunc(b.functions, report, func(f function, old *nodemusterv1.PciFunction) bool {
		return f.address == old.GetPciAddress() && f.model == model{old.GetVendorId(), old.GetDeviceId()} && f.class == old.GetPciClass()
	})
}

// report returns the bus as an inventory lists it.
func (b bus) report() []*nodemusterv1.PciFunction {
	if b.partial {
		return nil
	}
	list := make([]*nodemusterv1.PciFunction, len(b.functions))
	for i, f := range b.functions {
		list[i] = &nodemusterv1.PciFunction{PciAddress: f.address, VendorId: f.vendor, DeviceId: f.device, PciClass: f.class}
	}
	return list
}

// readBus identifies each PCI function separately, so that an unreadable one does not hide the others.
func (s *Scanner) readBus(sys folder) bus {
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
		if !addressPattern.MatchString(address) {
			f.dir.recordIncomplete("", errors.New("not a PCI address"))
			continue
		}
		s.identify(&f)
		b.byAddress[address] = len(b.functions)
		b.functions = append(b.functions, f)
	}
	return b
}

// identify fills in a function's ids. The kernel caches them, so no device is touched.
func (s *Scanner) identify(f *function) {
	modalias, err := f.dir.read("modalias", maxAttribute)
	if parsed := s.parse(f.address, modalias); parsed != nil && strings.HasPrefix(modalias, "pci:v") {
		f.vendor, f.device, f.class = parsed.Vendor.ID, parsed.Product.ID, parsed.Class.ID+parsed.Subclass.ID
		if isHex(f.vendor + f.device + f.class) {
			return
		}
	}
	f.vendor, f.device, f.class = readID(f.dir, "vendor", 4), readID(f.dir, "device", 4), readID(f.dir, "class", 6)
	if f.vendor != "" && f.device != "" && f.class != "" {
		return
	}
	f.model = model{}
	if f.class == "" || isRelevantClass(f.class) {
		if err == nil {
			err = errors.New("malformed")
		}
		f.dir.recordIncomplete("modalias", err)
	}
}

// readID returns the first four digits of a file such as "0x030200".
func readID(dir folder, name string, digits int) string {
	id, ok := strings.CutPrefix(strings.ToLower(dir.text(name)), "0x")
	if !ok || len(id) != digits || !isHex(id) {
		return ""
	}
	return id[:4]
}

func isHex(text string) bool {
	return strings.Trim(text, "0123456789abcdef") == ""
}

// path returns the host bridge and the bridges above a function, outermost first.
func (f function) path() []string {
	var path []string
	for step := range strings.SplitSeq(f.dir.target(""), "/") {
		if hostBridgePattern.MatchString(step) || path != nil && step != f.address && addressPattern.MatchString(step) {
			path = append(path, step)
		}
	}
	return path
}

// slot is the address without its function number.
func (f function) slot() string {
	return f.address[:len(f.address)-len(".0")]
}
