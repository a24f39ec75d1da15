package scan

import (
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// markHandOver recognises a NIC that a pod or a userspace driver holds, and lists what the host can no longer see of it.
//
// The kernel removes a device's net or infiniband folder along with the last entry in it. Entries that belong to another
// network namespace are only hidden, so a folder that exists and is empty shows that they have moved.
func (p *pass) markHandOver(r *reading, interfaces interfaceList, rdma rdmaList) {
	nic, driver := r.device.GetNic(), r.device.GetDriver()
	var interfacesMoved, rdmaMoved bool
	switch {
	case driver == "" || isDead(r.device):
	case machine.IsUserspaceDriver(driver):
		interfacesMoved, rdmaMoved = true, true
	case !interfaces.listing.isNothing():
	case !rdma.listing.isNothing():
		interfacesMoved = interfaces.listing == emptyFolder
	case !p.hasExclusiveRDMA():
		// In shared mode every namespace sees every RDMA device, so one that has gone is broken.
		interfacesMoved = interfaces.listing == emptyFolder && rdma.listing == noFolder
	default:
		// A copy may have lost its empty folders.
		rdmaMoved = rdma.listing == emptyFolder || !p.live
		interfacesMoved = interfaces.listing == emptyFolder || !p.live && rdma.listing == noFolder
	}
	if interfacesMoved {
		r.markUnknown(machine.FieldInterfaces)
	}
	if rdmaMoved {
		r.markUnknown(machine.FieldRDMADevices, machine.FieldRDMAPorts)
	}
	nic.HandedOver = interfacesMoved || rdmaMoved
}

// hasExclusiveRDMA reports whether each RDMA device belongs to one network namespace.
func (p *pass) hasExclusiveRDMA() bool {
	return p.sys.text("module/ib_core/parameters/netns_mode") == "N"
}
