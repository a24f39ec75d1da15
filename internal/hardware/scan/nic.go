package scan

import (
	"regexp"
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// representorPattern matches the port names of switchdev representors, which stand for another function's port. Those
// are pf0, pf0vf3 or pf0sf3, with a prefix such as c1 on an external controller. An uplink is named p0.
var representorPattern = regexp.MustCompile(`^(c\d+)?pf\d+((vf|sf)\d+)?$`)

func readNIC(dir folder, host *network) *nodemusterv1.Nic {
	nic := &nodemusterv1.Nic{TotalVfs: dir.number("sriov_totalvfs"), NumVfs: dir.number("sriov_numvfs")}
	net := interfaceFolder(dir)
	for _, name := range net.list() {
		dir := net.sub(name)
		if representorPattern.MatchString(dir.text("phys_port_name")) {
			continue
		}
		iface := readInterface(dir, name)
		if host != nil {
			iface.Addresses = host.addressesOf(dir)
			nic.Primary = nic.Primary || host.carriesDefaultRoute(name, iface.Mac)
		}
		nic.Interfaces = append(nic.Interfaces, iface)
	}
	nic.RdmaDevices, nic.RdmaPorts = readRDMA(dir.sub("infiniband"))
	return nic
}

// interfaceFolder finds net/, which a virtio NIC keeps one level down.
func interfaceFolder(dir folder) folder {
	if !dir.has("net") {
		for _, name := range dir.list() {
			if strings.HasPrefix(name, "virtio") {
				return dir.sub(name + "/net")
			}
		}
	}
	return dir.sub("net")
}

func readInterface(dir folder, name string) *nodemusterv1.Interface {
	iface := &nodemusterv1.Interface{
		Name:  validUTF8(name),
		Mac:   dir.text("address"),
		Mtu:   dir.number("mtu"),
		State: dir.text("operstate"),
	}
	if speed := dir.number("speed"); speed != nil && *speed > 0 {
		iface.SpeedMbps = speed
	}
	// A master may also be a bridge or a VRF.
	if master := dir.link("master"); master != "" && (dir.has("bonding_slave") || dir.has("master/bonding")) {
		iface.Bond = master
	}
	return iface
}
