package scan

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// identify fills in a function's ids. The kernel caches them, so no device is touched.
func (s *Scanner) identify(busfd int, f *function) {
	modalias, err := readAt(busfd, f.address+"/modalias", maxAttribute)
	if ids, ok := s.idsOf(f.address, modalias); ok {
		f.ids = ids
		return
	}
	f.vendor, f.device, f.class = readID(f.dir, "vendor", 4), readID(f.dir, "device", 4), readID(f.dir, "class", 6)
	f.subsystem = model{readID(f.dir, "subsystem_vendor", 4), readID(f.dir, "subsystem_device", 4)}
	if f.vendor != "" && f.device != "" && f.class != "" {
		return
	}
	f.ids = ids{class: f.class}
	if f.class == "" || isRelevantClass(f.class) {
		if err == nil {
			err = errors.New("malformed")
		}
		f.dir.recordIncomplete("modalias", err)
	}
}

// ids is what a modalias says of a function.
type ids struct {
	model
	subsystem model
	class     string // and subclass
}

// idsOf parses a modalias. The results are kept, because a bus has few different ones and every scan reads them all.
func (s *Scanner) idsOf(address, modalias string) (ids, bool) {
	if found, ok := s.parsed[modalias]; ok {
		return found, true
	}
	parsed := s.parse(address, modalias)
	if parsed == nil || !strings.HasPrefix(modalias, "pci:v") {
		return ids{}, false
	}
	found := ids{
		model:     model{parsed.Vendor.ID, parsed.Product.ID},
		subsystem: model{parsed.Subsystem.VendorID, parsed.Subsystem.ID},
		class:     parsed.Class.ID + parsed.Subclass.ID,
	}
	if !isHex(found.vendor + found.device + found.subsystem.vendor + found.subsystem.device + found.class) {
		return ids{}, false
	}
	if len(s.parsed) < maxFunctions {
		s.parsed[modalias] = found
	}
	return found, true
}

// readTotalVFs reads how many virtual functions a function can have, which its driver may lower. Most functions have no
// SR-IOV and cannot gain it, so they are asked only once. A GPU or NIC in a copy is asked every time.
func (s *Scanner) readTotalVFs(busfd int, f *function) {
	last := s.lastBus.find(f.address)
	if last.ids != f.ids {
		last = function{}
	}
	isGPUOrNIC := strings.HasPrefix(f.class, classNetwork) || strings.HasPrefix(f.class, classDisplay)
	if f.lacksSRIOV = last.lacksSRIOV && (s.live || !isGPUOrNIC); f.lacksSRIOV {
		return
	}
	text, err := readAt(busfd, f.address+"/sriov_totalvfs", maxAttribute)
	f.totalVFs, f.lacksSRIOV = parseNumber(strings.TrimSpace(text)), errors.Is(err, unix.ENOENT)
	if isFailure(err) {
		f.dir.recordError("sriov_totalvfs", err)
		f.totalVFs = last.totalVFs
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
