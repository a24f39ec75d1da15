package ec2fake

import (
	"fmt"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Inventory returns what a probe on an instance would report, if the OS had configured no link. Each ENI is on the PCI
// bus given, so another bus stands for a stop and a start that renumber the devices.
func (f *Fake) Inventory(instanceID string, bus int) *pb.Inventory {
	inventory := &pb.Inventory{Complete: true}
	for _, n := range f.AttachedTo(instanceID) {
		card, device := n.Attachment.NetworkCard, n.Attachment.DeviceIndex
		link := &pb.Interface{Name: fmt.Sprintf("enp%ds%d", card, device), Mac: n.MAC, State: "down"}
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: fmt.Sprintf("%04x:%02x:%02x.0", card, bus, device), VendorId: "1d0f", DeviceId: "ec20", PciClass: "0200", Driver: "ena",
			Kind: &pb.Device_Nic{Nic: &pb.Nic{Primary: card == 0 && device == 0, Interfaces: []*pb.Interface{link}}},
		})
	}
	return inventory
}
