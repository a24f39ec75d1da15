package scan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestKinds(t *testing.T) {
	// Each function is "address vendor device class", and the first is the one judged.
	for name, test := range map[string]struct {
		functions []string
		want      string
	}{
		"an H100":                            {[]string{"0000:19:00.0 10de 2330 0302"}, "gpu"},
		"an RTX with a display":              {[]string{"0000:19:00.0 10de 2684 0300"}, "gpu"},
		"a Radeon":                           {[]string{"0000:19:00.0 1002 744c 0300", "0000:19:00.1 1002 ab30 0403"}, "gpu"},
		"an MI250":                           {[]string{"0000:19:00.0 1002 740c 0380"}, "gpu"},
		"an MI300X":                          {[]string{"0000:19:00.0 1002 74a1 1200"}, "gpu"},
		"a Gaudi 2":                          {[]string{"0000:19:00.0 1da3 1020 1200"}, "gpu"},
		"an Intel Max":                       {[]string{"0000:19:00.0 8086 0bd5 0380"}, "gpu"},
		"an Arc in a VM's second slot":       {[]string{"0000:00:02.0 8086 56a0 0300"}, "gpu"},
		"an Inferentia2":                     {[]string{"0000:00:1f.0 1d0f 7264 0880"}, "gpu"},
		"a co-processor card":                {[]string{"0000:19:00.0 1bcf 001c 0b40"}, "gpu"},
		"a Xeon Phi":                         {[]string{"0000:19:00.0 8086 225c 0b40"}, "gpu"},
		"a TPU":                              {[]string{"0000:00:04.0 1ae0 0027 ff00"}, "gpu"},
		"a card reader of a TPU's class":     {[]string{"0000:03:00.0 10ec 525a ff00"}, ""},
		"a chipset's QuickAssist":            {[]string{"0000:0e:00.0 8086 37c8 0b40"}, ""},
		"a Xeon's load balancer":             {[]string{"0000:6d:00.0 8086 2710 0b40"}, ""},
		"an NVSwitch":                        {[]string{"0000:19:00.0 10de 22a3 0680"}, "nvswitch"},
		"an EFA":                             {[]string{"0000:19:00.0 1d0f efa1 0200"}, "nic"},
		"an InfiniBand card of the old kind": {[]string{"0000:19:00.0 15b3 673c 0c06"}, "nic"},
		"a GPU's audio function":             {[]string{"0000:19:00.1 10de 22ba 0403"}, ""},
		"an ASPEED BMC":                      {[]string{"0000:02:00.0 1a03 2000 0300"}, ""},
		"an ES1000 console chip":             {[]string{"0000:02:00.0 1002 515e 0300"}, ""},
		"Amazon's virtual VGA":               {[]string{"0000:00:03.0 1d0f 1111 0300"}, ""},
		"Hyper-V's virtual 3D adapter":       {[]string{"c941:00:00.0 1414 008e 0302"}, ""},
		"Intel's integrated graphics":        {[]string{"0000:00:02.0 8086 46a6 0300"}, ""},
		"a Ryzen's integrated graphics":      {[]string{"0000:0c:00.0 1002 164e 0300", "0000:0c:00.2 1022 1649 1080"}, ""},
		"an older APU's graphics":            {[]string{"0000:00:01.0 1002 1313 0300", "0000:00:00.0 1022 1422 0600"}, ""},
		"a Xeon's system peripheral":         {[]string{"0000:7f:00.0 8086 3250 0880"}, ""},
		"a Xeon's built-in QuickAssist":      {[]string{"0000:6b:00.0 8086 4940 0b40"}, ""},
		"a laptop's NPU":                     {[]string{"0000:00:0b.0 8086 7d1d 1200"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var machine sysfstest.Machine
			for _, function := range test.functions {
				field := strings.Fields(function)
				machine = append(machine, sysfstest.Device{Address: field[0], VendorID: field[1], DeviceID: field[2], ClassID: field[3], Bridges: []string{"0000:0b:00.0"}})
			}
			inventory := scanOnce(t, write(t, machine))
			assert.True(t, inventory.GetComplete())
			got := ""
			if device := find(inventory, machine[0].Address).ProtoReflect(); device.IsValid() {
				got = string(device.WhichOneof(device.Descriptor().Oneofs().ByName("kind")).Name())
			}
			assert.Equal(t, test.want, got)
		})
	}
}
