package scan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// managementDevicePattern matches the RDMA devices through which a subnet manager reaches the planes of a ConnectX-8's
// port. They carry no data.
var managementDevicePattern = regexp.MustCompile(`^smi\d+$`)

// rdmaList is what a NIC's infiniband folder shows.
type rdmaList struct {
	listing listing
	devices []string
	ports   []*nodemusterv1.RdmaPort
}

// readRDMA lists a function's RDMA devices and their ports.
func readRDMA(dir folder) rdmaList {
	dir = dir.sub("infiniband")
	names, listing := dir.entries()
	if names = slices.DeleteFunc(names, managementDevicePattern.MatchString); len(names) == 0 && listing == hasEntries {
		listing = emptyFolder
	}
	found := rdmaList{listing: listing}
	for _, device := range names {
		found.devices = append(found.devices, sysroot.ValidUTF8(device))
		portsDir := dir.sub(device + "/ports")
		for _, name := range portsDir.list() {
			if number := parseNumber(name); number != nil {
				found.ports = append(found.ports, readPort(portsDir.sub(name), sysroot.ValidUTF8(device), *number))
			}
		}
		if !dir.sub(device).stillExists() {
			found.listing = unlisted
		}
	}
	slices.SortFunc(found.ports, func(a, b *nodemusterv1.RdmaPort) int {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Port, b.Port))
	})
	return found
}

func readPort(dir folder, device string, number int32) *nodemusterv1.RdmaPort {
	port := &nodemusterv1.RdmaPort{
		Device:    device,
		Port:      number,
		RateGbps:  parseRate(dir.essential("rate")),
		LinkLayer: dir.text("link_layer"),
	}
	// The file reads like "4: ACTIVE".
	if _, state, ok := strings.Cut(dir.essential("state"), ": "); ok {
		port.State, port.Active = state, new(state == "ACTIVE")
	}
	return port
}
