package machine

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestMissingNamesWhatIsStillListed(t *testing.T) {
	m, err := New(&pb.Inventory{Devices: []*pb.Device{
		{PciAddress: "3", VendorId: "a", DeviceId: "1", Responding: new(false)},
		{PciAddress: "2", VendorId: "a", DeviceId: "1", Responding: new(false)},
		{PciAddress: "1", VendorId: "a", DeviceId: "1"},
		{PciAddress: "4", VendorId: "b", DeviceId: "2", Responding: new(false), Physfn: "1"},
	}})
	require.NoError(t, err)
	for sentence, c := range map[string]struct {
		baseline Counts
		want     []string
	}{
		"a sleeping device is there":           {Counts{"a:1": 1}, nil},
		"no more are missing than were there":  {Counts{"a:1": 2}, []string{"a:1@2"}},
		"one that has vanished has no address": {Counts{"a:1": 4}, []string{"a:1@2", "a:1@3", "a:1@"}},
		"a virtual function stands for none":   {Counts{"b:2": 1, "a:1": 2}, []string{"a:1@2", "b:2@"}},
	} {
		var got []string
		for _, device := range m.Missing(c.baseline) {
			got = append(got, Model(device)+"@"+device.GetPciAddress())
		}
		require.Equal(t, c.want, got, sentence)
	}
}
