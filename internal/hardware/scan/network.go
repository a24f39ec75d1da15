package scan

import (
	"errors"
	"slices"
	"strings"
)

var errOtherNamespace = errors.New("shows another network namespace than the probe's, so addresses and the primary NIC are unknown; use the host's network")

// network holds the facts that come from netlink because sysfs lacks them: IP addresses, and the interfaces that carry
// the default route.
type network struct {
	class     folder           // sys/class/net
	addresses map[int][]string // by interface index
	primary   map[string]bool  // the default route's interfaces, and all below them
	// primaryMACs has the MACs of the virtual interfaces in primary that sysfs links to no port.
	primaryMACs []string
}

func readNetwork(class folder) *network {
	n := &network{class: class, primary: map[string]bool{}}
	var err error
	if n.addresses, err = listAddresses(); err != nil {
		class.recordIncomplete("", err)
	}
	// The default route identifies the primary NIC. If that were unknown, a pool could hand out the NIC through which
	// the node is reached.
	ipv4, ipv6, err := listDefaultRoutes()
	if err != nil {
		class.recordIncomplete("", err)
	}
	for _, index := range primaryInterfaces(ipv4, ipv6) {
		if name, ok := n.nameOf(index); ok {
			n.markPrimary(name)
		} else {
			class.recordError("", errOtherNamespace)
		}
	}
	return n
}

// nameOf returns the name of an interface in the probe's network namespace. It returns false if sysfs shows a different
// interface under that name, as when a pod's eth0 is not the host's eth0.
func (n *network) nameOf(index int) (string, bool) {
	name, mac, err := describeLink(index)
	if err != nil {
		n.class.recordIncomplete("", err)
		return "", false
	}
	dir := n.class.sub(name)
	shown := dir.number("ifindex")
	return name, shown != nil && int(*shown) == index && (mac == "" || mac == dir.text("address"))
}

// markPrimary marks an interface as primary, along with the interfaces below it if it is a VLAN, a bridge or a bond.
func (n *network) markPrimary(name string) {
	if n.primary[name] {
		return
	}
	n.primary[name] = true
	dir, linked := n.class.sub(name), false
	for _, entry := range dir.list() {
		if lower, ok := strings.CutPrefix(entry, "lower_"); ok {
			n.markPrimary(lower)
			linked = true
		}
	}
	// An Open vSwitch bridge does not link to its ports, but takes its uplink's MAC address.
	if mac := dir.text("address"); !linked && strings.Trim(mac, "0:") != "" && !dir.has("device") {
		n.markUplink(mac)
	}
}

// markUplink marks the interface from which a switch took its MAC address. A bond with that address comes before a NIC
// with it, because a bond keeps the address of a member that has left.
func (n *network) markUplink(mac string) {
	for _, name := range n.class.list() {
		if dir := n.class.sub(name); dir.has("bonding") && dir.text("address") == mac {
			n.markPrimary(name)
			return
		}
	}
	n.primaryMACs = append(n.primaryMACs, mac)
}

func (n *network) carriesDefaultRoute(name, mac string) bool {
	return n.primary[name] || slices.Contains(n.primaryMACs, mac)
}

func (n *network) addressesOf(iface folder) []string {
	index := iface.number("ifindex")
	if index == nil || len(n.addresses[int(*index)]) == 0 {
		return nil
	}
	if _, ok := n.nameOf(int(*index)); !ok {
		return nil
	}
	return n.addresses[int(*index)]
}
