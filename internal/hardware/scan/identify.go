package scan

import (
	"errors"
	"strings"
)

// identify fills in a function's ids. The kernel caches them, so no device is touched.
func (s *Scanner) identify(busfd int, f *function) {
	modalias, err := readAt(busfd, f.address+"/modalias", maxAttribute)
	if ids, ok := s.idsOf(f.address, modalias); ok {
		f.model, f.class = ids.model, ids.class
		return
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

// ids is what a modalias says of a function.
type ids struct {
	model
	class string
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
	found := ids{model{parsed.Vendor.ID, parsed.Product.ID}, parsed.Class.ID + parsed.Subclass.ID}
	if !isHex(found.vendor + found.device + found.class) {
		return ids{}, false
	}
	if len(s.parsed) < maxFunctions {
		s.parsed[modalias] = found
	}
	return found, true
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
