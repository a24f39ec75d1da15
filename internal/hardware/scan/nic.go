package scan

import (
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/counters"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// interfaceList is what a NIC's net folder shows.
type interfaceList struct {
	listing    listing
	interfaces []*nodemusterv1.Interface
	carriers   []counters.Reading // not read on a virtual function
	primary    bool
}

// startNIC adds a NIC's reads to the batch.
func (p *pass) startNIC(b *batch, r *reading) {
	nic := &nodemusterv1.Nic{TotalVfs: r.totalVFs}
	r.device.Kind = &nodemusterv1.Device_Nic{Nic: nic}
	if nic.TotalVfs != nil || r.dir.has("sriov_numvfs") {
		p.startNumVFs(b, r)
	}
	r.rdma = submit(b, "infiniband", r.function, readRDMA)
	// When netlink does not answer, someone holds the lock on network configuration. A read of an interface's speed would
	// wait for it too, and older kernels do that in a busy loop.
	if host, virtual := p.host, r.physfn != ""; host != nil || !p.live {
		r.interfaces = submit(b, "net", r.function, func(dir folder) interfaceList { return readInterfaces(dir, host.reportingTo(dir), virtual) })
	}
}

func (p *pass) finishNIC(r *reading) {
	nic := r.device.GetNic()
	if r.numVFs != nil {
		p.finishNumVFs(r)
	}

	var net interfaceList
	whole := false
	if r.interfaces != nil {
		net, whole = r.interfaces.collect(r.dir)
	}
	nic.Interfaces, nic.Primary = net.interfaces, net.primary
	if !whole || p.hostUnknown {
		r.markUnreadable(machine.FieldInterfaces)
	} else if p.host != nil {
		nic.Primary = p.primaries.keep(r.address, net, p.host.reportingTo(r.dir))
	}
	if p.hostUnknown || p.live && !whole && !net.primary {
		r.markUnreadable(machine.FieldPrimary)
	}

	rdma, whole := r.rdma.collect(r.dir)
	nic.RdmaDevices, nic.RdmaPorts = rdma.devices, rdma.ports
	if !whole {
		r.markUnreadable(machine.FieldRDMAPorts)
	}
	if rdma.listing == unlisted {
		r.markUnreadable(machine.FieldRDMADevices)
	}
	p.markHandOver(r, net, rdma)
}

func readInterfaces(dir folder, host *network, virtual bool) interfaceList {
	net := interfaceFolder(dir)
	names, listing := net.entries()
	found := interfaceList{listing: listing}
	for _, name := range names {
		dir := net.sub(name)
		if sysroot.IsRepresentor(dir.text("phys_port_name")) {
			continue
		}
		iface := readInterface(dir, name)
		if iface.State == "" && !dir.stillExists() {
			continue
		}
		if host != nil {
			iface.Addresses = host.addressesOf(dir)
			found.primary = found.primary || host.carriesDefaultRoute(name, iface.Mac)
		}
		if !virtual {
			found.carriers = append(found.carriers, readCarrier(dir, name))
		}
		found.interfaces = append(found.interfaces, iface)
	}
	return found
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
		Name:  sysroot.ValidUTF8(name),
		Mac:   dir.text("address"),
		Mtu:   dir.number("mtu"),
		State: dir.essential("operstate"),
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
