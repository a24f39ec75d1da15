package scan

import (
	"cmp"
	"slices"
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// readRDMA lists the RDMA devices in a function's infiniband folder, and their ports.
func readRDMA(dir folder) (devices []string, ports []*nodemusterv1.RdmaPort) {
	for _, device := range dir.list() {
		devices = append(devices, validUTF8(device))
		portsDir := dir.sub(device + "/ports")
		for _, name := range portsDir.list() {
			if number := parseNumber(name); number != nil {
				ports = append(ports, readPort(portsDir.sub(name), validUTF8(device), *number))
			}
		}
	}
	slices.SortFunc(ports, func(a, b *nodemusterv1.RdmaPort) int {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Port, b.Port))
	})
	return devices, ports
}

func readPort(dir folder, device string, number int32) *nodemusterv1.RdmaPort {
	port := &nodemusterv1.RdmaPort{
		Device:    device,
		Port:      number,
		RateGbps:  parseRate(dir.text("rate")),
		LinkLayer: dir.text("link_layer"),
	}
	// The file reads like "4: ACTIVE".
	if _, state, ok := strings.Cut(dir.text("state"), ": "); ok {
		port.State, port.Active = state, new(state == "ACTIVE")
	}
	return port
}
