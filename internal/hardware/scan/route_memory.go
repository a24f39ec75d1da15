package scan

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// primaryMemory has the addresses of the NICs that last carried the default route, and says of each whether it lost that
// route along with its carrier.
type primaryMemory map[string]bool

// keep reports whether a NIC is primary. When a link loses its carrier the kernel deletes its nexthop objects with their
// routes, and network managers delete ordinary routes. Such a NIC stays primary until the node has a default route again.
func (m primaryMemory) keep(address string, net interfaceList, host *network) bool {
	lostCarrier, was := m[address]
	switch {
	case net.primary:
		m[address] = false
	case was && len(host.primary) == 0 && len(net.interfaces) > 0 && (lostCarrier || slices.ContainsFunc(net.interfaces, host.lacksCarrier)):
		m[address] = true
	default:
		delete(m, address)
		return false
	}
	return true
}

// lacksCarrier reports whether an interface is down although it was set up.
func (n *network) lacksCarrier(iface *nodemusterv1.Interface) bool {
	flags, _ := strconv.ParseUint(n.class.text(iface.GetName()+"/flags"), 0, 32)
	return flags&unix.IFF_UP != 0 && iface.GetState() != "up" && iface.GetState() != "unknown"
}
