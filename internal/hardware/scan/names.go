package scan

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// maxNamesFile is ten times the size of pci.ids.
const maxNamesFile = 16 << 20

type modelName struct{ vendor, product string }

// name fills in the devices' vendor and product names. pci.ids is read only when a new model appears.
func (s *Scanner) name(devices []*nodemusterv1.Device) {
	isNew := func(device *nodemusterv1.Device) bool {
		_, known := s.names[modelOf(device)]
		return !known
	}
	if slices.ContainsFunc(devices, isNew) {
		wanted := map[model]modelName{}
		for _, device := range devices {
			wanted[modelOf(device)] = modelName{}
		}
		lookUpNames(wanted, s.sysroot, "/")
		maps.Copy(s.names, wanted)
	}
	for _, device := range devices {
		name := s.names[modelOf(device)]
		device.VendorName, device.ProductName = name.vendor, name.product
	}
}

// lookUpNames fills in the names from the first pci.ids under the roots.
func lookUpNames(wanted map[model]modelName, roots ...string) {
	for _, root := range roots {
		for _, file := range []string{"hwdata/pci.ids", "misc/pci.ids", "hwdata/pci.ids.gz", "misc/pci.ids.gz"} {
			if readNames(wanted, filepath.Join(root, "usr/share", file)) {
				return
			}
		}
	}
}

// readNames returns false if there is no such file.
func readNames(wanted map[model]modelName, path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false
	}
	var content io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if content, err = gzip.NewReader(file); err != nil {
			return false
		}
	}
	findNames(wanted, io.LimitReader(content, maxNamesFile))
	return true
}

// findNames reads pci.ids line by line. Parsing it whole, as pcidb does, takes 11 MiB, which is half of the probe's memory.
// A vendor's line is its id, two spaces and its name. Its products follow in the same form, after one tab.
func findNames(wanted map[model]modelName, content io.Reader) {
	const idLength, nameOffset = 4, 6
	var vendor string // empty unless it is wanted
	for lines := bufio.NewScanner(content); lines.Scan(); {
		line, isProduct := bytes.CutPrefix(lines.Bytes(), []byte("\t"))
		if len(line) <= nameOffset || line[0] == '#' || line[0] == '\t' || isProduct && vendor == "" {
			continue
		}
		id, text := line[:idLength], line[nameOffset:min(len(line), nameOffset+maxAttribute)]
		if !isProduct {
			vendor = ""
		}
		for m, name := range wanted {
			switch {
			case !isProduct && m.vendor == string(id):
				vendor, name.vendor = m.vendor, sysroot.ValidUTF8(string(text))
			case isProduct && m.vendor == vendor && m.device == string(id):
				name.product = sysroot.ValidUTF8(string(text))
			default:
				continue
			}
			wanted[m] = name
		}
	}
}
