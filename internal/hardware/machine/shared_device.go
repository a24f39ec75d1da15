package machine

import (
	"crypto/sha256"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/intern"
)

// sharedDevice is a device without the values that are particular to its machine. Machines that differ in one device,
// such as an adapter with other firmware, still share the rest.
type sharedDevice struct {
	pb.Device

	// coarseID is the device's part of its shape's CoarseID.
	coarseID ID
}

var sharedDevices intern.Table[ID, sharedDevice]

func newSharedDevice(encoded []byte) (*sharedDevice, error) {
	d := &sharedDevice{}
	if err := proto.Unmarshal(encoded, &d.Device); err != nil {
		return nil, err
	}
	for _, link := range d.GetNic().GetInterfaces() {
		link.Mac, link.Addresses = "", nil
	}
	if gpu := d.GetGpu(); gpu != nil {
		gpu.Uuid = ""
	}
	d.Faults = nil
	coarse, err := proto.MarshalOptions{Deterministic: true}.Marshal(withoutDetails(&d.Device))
	d.coarseID = sha256.Sum256(coarse)
	return d, err
}

// DetailFields are the names, in both of the spellings that expressions take, of the fields that a CoarseID leaves out. They often differ
// between machines of one model, and few rules read them.
var DetailFields = []string{"firmwareVersion", "driverVersion", "iommuGroup", "name", "firmware_version", "driver_version", "iommu_group"}

// withoutDetails leaves a dead device whole, because a comparison with a baseline hands that device on as `missing`.
func withoutDetails(device *pb.Device) *pb.Device {
	if !Responds(device) {
		return device
	}
	device = proto.CloneOf(device)
	device.FirmwareVersion, device.DriverVersion, device.IommuGroup = "", "", nil
	for _, link := range device.GetNic().GetInterfaces() {
		link.Name = ""
	}
	return device
}
