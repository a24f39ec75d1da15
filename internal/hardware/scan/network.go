package scan

import (
	"errors"
	"slices"
	"strings"
)

var errOtherNamespace = errors.New("shows another network namespace than the probe's, so addresses and the primary NIC are unknown; use the host's network")

// network is what sysfs does not say: addresses, and where the default route leads.
type network struct {
	class       folder           // sys/class/net
	addresses   map[int][]string // by interface index
	primary     map[string]bool  // the default route's interfaces, and all below them
	primaryMACs []string         // of those among them that hide what is below
}

func readNetwork(class folder) *network {
	n := &network{class: class, primary: map[string]bool{}}
	var err error
	if n.addresses, err = listAddresses(); err != nil {
		class.recordIncomplete("", err)
	}
	// Without this a pool could hand out the NIC that the node is reached by.
	indexes, err := listDefaultRoutes()
	if err != nil {
		class.recordIncomplete("", err)
	}
	for _, index := range indexes {
		if name, ok := n.nameOf(index); ok {
			n.markPrimary(name)
		} else {
			class.recordError("", errOtherNamespace)
		}
	}
	return n
}

// nameOf returns the name of an interface in the probe's network namespace, if
// sysfs shows that same interface. A pod's eth0 is not the host's.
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

// markPrimary follows an interface down through VLANs, bridges and bonds.
func (n *network) markPrimary(name string) {
	if n.primary[name] {
		return
	}
	n.primary[name] = true
	dir := n.class.sub(name)
	for _, entry := range dir.list() {
		if lower, ok := strings.CutPrefix(entry, "lower_"); ok {
			n.markPrimary(lower)
		}
	}
	// An Open vSwitch bridge does not link to its ports, but takes its uplink's MAC address.
	if mac := dir.text("address"); strings.Trim(mac, "0:") != "" && !dir.has("device") {
		n.primaryMACs = append(n.primaryMACs, mac)
	}
}

func (n *network) carriesDefaultRoute(name, mac string) bool {
	bond := n.class.sub(name + "/master")
	return n.primary[name] || slices.Contains(n.primaryMACs, mac) ||
		bond.has("bonding") && slices.Contains(n.primaryMACs, bond.text("address"))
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
