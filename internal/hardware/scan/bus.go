package scan

import (
	"errors"
	"regexp"
	"strings"

	"github.com/jaypipes/ghw"
)

const busPath = "bus/pci/devices"

var (
	addressPattern    = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	hostBridgePattern = regexp.MustCompile(`^pci[0-9a-f]{4,8}:[0-9a-f]{2}$`)
)

// modaliasParser identifies a device from its modalias file. It returns nil if the text is not a valid modalias.
type modaliasParser func(address, modalias string) *ghw.PCIDevice

// model is a kind of PCI device. Each id is four hex digits.
type model struct{ vendor, device string }

// function is one entry on the PCI bus.
type function struct {
	model
	address string
	class   string // and subclass
	dir     folder
}

// bus is every PCI function that could be identified.
type bus struct {
	functions []function
	vendors   map[string]string // by address
}

// readBus identifies each PCI function separately, so that an unreadable one does not hide the others.
func (s *Scanner) readBus(sys folder) bus {
	addresses, err := sys.sub(busPath).names()
	if err == nil && len(addresses) == 0 && !s.live {
		// A live machine may have no PCI devices, but an empty list in a copy of sysfs more likely means a bad copy.
		err = errors.New("empty")
	}
	if err != nil {
		sys.recordIncomplete(busPath, err)
	}
	b := bus{functions: make([]function, 0, len(addresses)), vendors: make(map[string]string, len(addresses))}
	for _, address := range addresses {
		f := function{address: address, dir: folder{path: sys.path + "/" + busPath + "/" + address, subject: address, errs: sys.errs}}
		if !addressPattern.MatchString(address) {
			f.dir.recordIncomplete("", errors.New("not a PCI address"))
		} else if s.identify(&f) {
			b.functions = append(b.functions, f)
			b.vendors[address] = f.vendor
		}
	}
	return b
}

// identify fills in a function's ids. The kernel caches them, so no device is touched.
func (s *Scanner) identify(f *function) bool {
	modalias, err := f.dir.read("modalias", maxAttribute)
	if parsed := s.parse(f.address, modalias); parsed != nil && strings.HasPrefix(modalias, "pci:v") {
		f.vendor, f.device, f.class = parsed.Vendor.ID, parsed.Product.ID, parsed.Class.ID+parsed.Subclass.ID
		if isHex(f.vendor + f.device + f.class) {
			return true
		}
	}
	f.vendor, f.device, f.class = readID(f.dir, "vendor", 4), readID(f.dir, "device", 4), readID(f.dir, "class", 6)
	if f.vendor != "" && f.device != "" && f.class != "" {
		return true
	}
	if f.class == "" || isRelevantClass(f.class) {
		if err == nil {
			err = errors.New("malformed")
		}
		f.dir.recordIncomplete("modalias", err)
	}
	return false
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
