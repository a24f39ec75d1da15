package machine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// randomInventory draws from few values, so that many inventories have devices in common.
func randomInventory(random *rand.Rand) *pb.Inventory {
	text := func() string { return []string{"", "a", "b"}[random.IntN(3)] }
	inventory := &pb.Inventory{Complete: random.IntN(2) == 0}
	for i := range random.IntN(3) {
		device := &pb.Device{PciAddress: fmt.Sprintf("0000:0%d:00.0", i), Driver: text()}
		switch random.IntN(3) {
		case 0:
			device.Kind = &pb.Device_Gpu{Gpu: &pb.Gpu{Uuid: text()}}
		case 1:
			nic := &pb.Nic{Primary: random.IntN(2) == 0}
			for range random.IntN(3) {
				nic.Interfaces = append(nic.Interfaces, &pb.Interface{Name: text(), Mac: text(), Addresses: slices.Repeat([]string{text()}, random.IntN(3))})
			}
			device.Kind = &pb.Device_Nic{Nic: nic}
		}
		inventory.Devices = append(inventory.Devices, device)
	}
	return inventory
}

func TestAnInventoryComesBackWholeAndSharesAShapeOnlyWithItsLikes(t *testing.T) {
	random, byShape, byContent := rand.New(rand.NewPCG(1, 2)), map[machine.ID]string{}, map[string]*machine.Shape{}
	for range 5000 {
		inventory := randomInventory(random)
		shuffled := proto.CloneOf(inventory)
		slices.Reverse(shuffled.GetDevices())
		m, err := machine.New(shuffled)
		require.NoError(t, err)
		require.True(t, proto.Equal(inventory, m.Inventory()), "%v came back as %v", inventory, m.Inventory())

		content := (&pb.Inventory{Complete: m.Complete, Devices: m.Devices}).String()
		if byContent[content] == nil {
			require.NotContains(t, byShape, m.ID)
			byShape[m.ID], byContent[content] = content, m.Shape
		}
		require.Same(t, byContent[content], m.Shape)
	}
}

func TestMachinesThatDifferInOneDeviceShareTheRest(t *testing.T) {
	withFirmware := func(version, mac string) *machine.Machine {
		nic := func() *pb.Device_Nic {
			return &pb.Device_Nic{Nic: &pb.Nic{Interfaces: []*pb.Interface{{Name: "eth0", Mac: mac}}}}
		}
		m, err := machine.New(&pb.Inventory{Devices: []*pb.Device{
			{PciAddress: "0000:01:00.0", Kind: nic()}, {PciAddress: "0000:02:00.0", FirmwareVersion: version, Kind: nic()},
		}})
		require.NoError(t, err)
		return m
	}
	a, b := withFirmware("1", "a"), withFirmware("2", "b")
	assert.Same(t, a.Devices[0], b.Devices[0])
	assert.NotEqual(t, a.ID, b.ID)
}

func TestADeviceThatIsEncodedStrangelyIsRefused(t *testing.T) {
	encode := func(devices ...*pb.Device) (encoded []byte) {
		for _, device := range devices {
			encoded, _ = proto.MarshalOptions{}.MarshalAppend(encoded, device)
		}
		return encoded
	}
	nic := &pb.Device{Kind: &pb.Device_Nic{Nic: &pb.Nic{Interfaces: []*pb.Interface{{Mac: "?"}}}}}
	gpu := &pb.Device{Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{Uuid: "u"}}}
	known, err := machine.NewWithEncodedDevices(&pb.Inventory{}, [][]byte{encode(nic)})
	require.NoError(t, err)
	notText := encode(nic)
	notText[len(notText)-1] = 0xff
	for want, devices := range map[string][][]byte{
		"devices[0]: it is given as more than one kind of device": {encode(nic, gpu)},
		"devices[1]: it is given as more than one kind of device": {encode(nic), encode(gpu, nic)},
		"devices[0]: it has text that is not valid UTF-8":         {notText},
		"devices[0]: unexpected EOF":                              {encode(nic)[:3]},
	} {
		_, err := machine.NewWithEncodedDevices(&pb.Inventory{}, devices)
		require.EqualError(t, err, want)
	}
	assert.Len(t, known.Devices, 1)
}
