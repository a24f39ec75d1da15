package mixed

import (
	"fmt"
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// Varied makes every machine of a fleet differ a little from all others, as real ones do. Each adapter has one of three
// firmware versions, each machine numbers its IOMMU groups in one of eight ways, and its last interface has a name that
// no other has, as when udev names it after its MAC address.
func Varied(hardware func(i int) *pb.Inventory) func(i int) *pb.Inventory {
	return func(i int) *pb.Inventory {
		inventory, random := part.ShallowCopy(hardware(i)), rand.New(rand.NewPCG(uint64(i), 0)) //nolint:gosec // A node's index is not negative.
		var last *pb.Interface
		devices, firstGroup := inventory.GetDevices(), random.Int32N(8)
		inventory.Devices = nil
		for _, device := range devices {
			device = proto.CloneOf(device)
			if device.IommuGroup != nil {
				*device.IommuGroup += firstGroup
			}
			if device.GetNic() != nil && device.GetPhysfn() == "" {
				device.FirmwareVersion = fmt.Sprintf("28.%d.1000", 39+random.IntN(3))
			}
			for _, iface := range device.GetNic().GetInterfaces() {
				last = iface
			}
			inventory.Devices = append(inventory.Devices, device)
		}
		if last != nil {
			last.Name = fmt.Sprintf("enx%012x", i)
		}
		return inventory
	}
}
