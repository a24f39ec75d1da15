package scan

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/rpc/validation"
)

const (
	// maxInventoryBytes leaves room in a report for what is sent with the inventory.
	maxInventoryBytes = 4<<20 - 16<<10
	// fewDeviceBytes cannot be what makes an inventory too large.
	fewDeviceBytes = 256 << 10
)

// leaveOutLongLists marks a NIC's interfaces or RDMA ports as unknown if a planner would refuse them.
func (p *pass) leaveOutLongLists() {
	if validation.Check(&nodemusterv1.Inventory{Devices: p.devices()}) == nil {
		return
	}
	for _, r := range p.readings {
		nic := r.device.GetNic()
		if err := validation.Check(&nodemusterv1.Nic{Interfaces: nic.GetInterfaces()}); err != nil {
			nic.Interfaces = nil
			r.markUnreadable(machine.FieldInterfaces)
			r.dir.recordError("net", err)
		}
		if err := validation.Check(&nodemusterv1.Nic{RdmaDevices: nic.GetRdmaDevices(), RdmaPorts: nic.GetRdmaPorts()}); err != nil {
			nic.RdmaDevices, nic.RdmaPorts = nil, nil
			r.markUnreadable(machine.FieldRDMADevices, machine.FieldRDMAPorts)
			r.dir.recordError("infiniband", err)
		}
	}
}

// leaveOutExcessDevices reports the bus as unlisted if a planner would refuse its devices. The faults and the facts about
// the host then still get through.
func leaveOutExcessDevices(inventory *nodemusterv1.Inventory) {
	devices := &nodemusterv1.Inventory{Devices: inventory.GetDevices()}
	err := validation.Check(devices)
	if err == nil && proto.Size(devices) > fewDeviceBytes && proto.Size(inventory) > maxInventoryBytes {
		err = fmt.Errorf("with its devices, the report would pass the limit of %d KiB", maxInventoryBytes>>10)
	}
	if err != nil {
		inventory.Complete, inventory.Devices, inventory.Pci = false, nil, nil
		inventory.Unreadable = append(inventory.Unreadable, &nodemusterv1.ReadError{Subject: "sys", Error: busPath + ": " + err.Error()})
	}
}
