package scan

import (
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/jaypipes/pcidb"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

type modelName struct{ vendor, product string }

// name fills in the devices' vendor and product names. The parsed pci.ids takes more memory than the rest of the probe,
// so it is loaded only when a new model appears, and is freed afterwards.
func (s *Scanner) name(devices []*nodemusterv1.Device) {
	isNew := func(device *nodemusterv1.Device) bool {
		_, known := s.names[modelOf(device)]
		return !known
	}
	if slices.ContainsFunc(devices, isNew) {
		s.lookUp(devices)
		debug.FreeOSMemory()
	}
	for _, device := range devices {
		name := s.names[modelOf(device)]
		device.VendorName, device.ProductName = name.vendor, name.product
	}
}

func (s *Scanner) lookUp(devices []*nodemusterv1.Device) {
	db := loadNames(s.sysroot, "/")
	for _, device := range devices {
		var name modelName
		if vendor := db.Vendors[device.VendorId]; vendor != nil {
			name.vendor = validUTF8(vendor.Name)
		}
		if product := db.Products[device.VendorId+device.DeviceId]; product != nil {
			name.product = validUTF8(product.Name)
		}
		s.names[modelOf(device)] = name
	}
}

// loadNames parses the first pci.ids under the roots. With none, or a damaged one, there are no names.
func loadNames(roots ...string) (db pcidb.DB) {
	defer func() { _ = recover() }() // pcidb panics on a short line
	for _, root := range roots {
		for _, file := range []string{"hwdata/pci.ids", "misc/pci.ids", "hwdata/pci.ids.gz", "misc/pci.ids.gz"} {
			// The path is given explicitly, because pcidb would otherwise prefer a file in the user's cache.
			if found, err := pcidb.New(&pcidb.WithOption{Path: new(filepath.Join(root, "usr/share", file)), EnableNetworkFetch: new(false)}); err == nil {
				return *found
			}
		}
	}
	return db
}
