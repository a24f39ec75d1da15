package expr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/validation"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

func server(t *testing.T, mac string) *Input {
	t.Helper()
	near, far := []string{"pci0000:00", "0000:00:01.0", "0000:01:00.0"}, []string{"pci0000:80"}
	m, err := machine.New(&pb.Inventory{Complete: true, Devices: []*pb.Device{
		{PciAddress: "0000:03:00.0", VendorId: "10de", NumaNode: new(int32(0)), PciPath: near, Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}},
		{PciAddress: "0000:03:00.4", VendorId: "10de", Physfn: "0000:03:00.0", Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}},
		{PciAddress: "0000:04:00.0", VendorId: "15b3", PciPath: near, Kind: &pb.Device_Nic{Nic: &pb.Nic{
			Interfaces: []*pb.Interface{{Name: "ib0", Mac: mac, Addresses: []string{"192.0.2.7/24"}}},
			RdmaPorts:  []*pb.RdmaPort{{Active: new(true), RateGbps: new(400.0)}},
		}}},
		{PciAddress: "0000:81:00.0", VendorId: "8086", NumaNode: new(int32(1)), PciPath: far, Kind: &pb.Device_Nic{Nic: &pb.Nic{}}},
	}})
	require.NoError(t, err)
	return &Input{Machine: m, Compared: baseline.Baseline{}.Compare(m), Node: func() *pb.NodeVariable { return &pb.NodeVariable{Name: "a", Labels: map[string]string{"zone": "z"}} }}
}

// truths hold for server.
var truths = []string{
	`size(devices) == 4 && size(gpus) == 1 && size(nics) == 2 && size(missing) == 0 && size(faults) == 0 && size(gpus[0].faults) == 0`,
	`gpus.exists(g, g.vendorId == "10de" && g.vendor_id == "10de")`,
	`has(gpus[0].numaNode) && !has(nics[0].numaNode) && nics[0].numaNode == 0`,
	`!has(gpus[0].nic) && size(gpus[0].nic.rdmaPorts) == 0 && gpus[0].link.maxWidth == 0`,
	`nics[0].nic.rdmaPorts.all(p, p.active && p.rateGbps >= 400 && p.rateGbps == 400 && p.rateGbps != 200)`,
	`gpus[0].nearest(nics).map(n, n.pciAddress) == ["0000:04:00.0"]`,
	`gpus[0].distance(nics[0]) == "PIX" && gpus[0].distance(nics[1]) == "SYS"`,
	`string(cidr(nics[0].nic.interfaces[0].addresses[0]).masked()) == "192.0.2.0/24"`,
	`node.labels["zone"] == "z" && node.labels[?"rack"].orValue("none") == "none" && node.osImage == ""`,
}

func TestWhatAnExpressionCanSay(t *testing.T) {
	for _, source := range truths {
		program, err := Compile(source, NodeScope, Bool)
		require.NoError(t, err, source)
		holds, err := program.Bool(server(t, "aa"))
		require.NoError(t, err, source)
		require.True(t, holds, source)
	}
}

func TestCompileErrorsGiveThePosition(t *testing.T) {
	for source, want := range map[string]string{
		"true &&\n  gpus.exists(g, g.vendor == 1)": "2:19: undefined field 'vendor'",
		"has(device.nic)":                          "1:5: undeclared reference to 'device' (did you mean 'devices'?)",
		"size(gpus)":                               "1:1: the expression must give a bool, not int",
		"true" + strings.Repeat(" ", 4093):         "the expression is 4097 bytes long; the limit is 4096",
	} {
		_, err := Compile(source, NodeScope, Bool)
		require.EqualError(t, err, want)
	}
	_, err := Compile("true"+strings.Repeat(" ", 4092), NodeScope, Bool)
	require.NoError(t, err)
}

func TestMachinesOfOneShapeNeverShareAddresses(t *testing.T) {
	for _, source := range []string{
		`nics[0].nic.interfaces[0].mac`,
		`nics[0].nic.interfaces[0].?mac.orValue("")`,
		`string(dyn(nics[0].nic.interfaces[0])["m" + "ac"])`,
	} {
		program, err := Compile(source, NodeScope, String)
		require.NoError(t, err)
		for _, mac := range []string{"aa", "bb"} {
			got, err := program.String(server(t, mac))
			require.NoError(t, err, source)
			require.Equal(t, mac, got, source)
		}
	}
}

func TestACachedResultDoesNotHideALoss(t *testing.T) {
	program, err := Compile("size(missing) == 0", NodeScope, Bool)
	require.NoError(t, err)
	in := server(t, "aa")
	for _, missing := range [][]baseline.Device{nil, {{Address: "0000:99:00.0", Profile: baseline.Profile{Model: "10de:2330"}}}, nil} {
		in.Compared = baseline.New(missing).Compare(in.Machine)
		whole, err := program.Bool(in)
		require.NoError(t, err)
		require.Equal(t, missing == nil, whole)
	}
}

func TestMachinesShareAResultByWhatItReads(t *testing.T) {
	for source, want := range map[string]int{
		`size(gpus) == 1`: 1, `host.osRelease["ID"] == "a"`: 2, `"m" in host.kernel.modules`: 3, `host.memory.swap`: 6,
	} {
		program, err := Compile(source, NodeScope, Bool)
		require.NoError(t, err)
		for i := range 6 {
			inventory := server(t, fmt.Sprint(i)).Machine.Inventory()
			inventory.Host = &pb.Host{
				OsRelease: map[string]string{"ID": fmt.Sprint(i % 2)}, Kernel: &pb.Kernel{Modules: []string{fmt.Sprint(i % 3)}}, Disks: []*pb.Disk{{Name: fmt.Sprint(i)}},
			}
			m, err := machine.New(proto.CloneOf(inventory))
			require.NoError(t, err)
			_, err = program.Bool(&Input{Machine: m, Compared: baseline.Baseline{}.Compare(m)})
			require.NoError(t, err)
		}
		require.Len(t, program.results.entries, want, source)
	}
}

func TestMachinesWithOneHostShareAResultOnlyIfTheirPartsMatchToo(t *testing.T) {
	program, err := Compile(`cel.bind(h, host, h.memory.swap && h.kernel.release == "0")`, NodeScope, Bool)
	require.NoError(t, err)
	shared := &pb.Host{Memory: &pb.Memory{Swap: true}}
	for i := range 6 {
		m, err := machine.New(&pb.Inventory{Host: &pb.Host{Kernel: &pb.Kernel{Release: fmt.Sprint(i % 2)}}})
		require.NoError(t, err)
		m.Host = shared
		holds, err := program.Bool(&Input{Machine: m})
		require.NoError(t, err)
		require.Equal(t, i%2 == 0, holds)
	}
	require.Len(t, program.results.entries, 2)
}

func TestLabelValuesAreValidStableAndDistinct(t *testing.T) {
	require.Equal(t, "H100", labelValue("H100"))
	require.Regexp(t, `^GH100-H100-SXM5-80GB-[0-9a-f]{8}$`, labelValue("GH100 [H100 SXM5 80GB]"))
	seen := map[string]bool{}
	for _, text := range []string{"", "a/b", "a b", "a-b", "[]", "()", "é", "_a", strings.Repeat("x", 64), strings.Repeat("x", 65)} {
		value := labelValue(text)
		require.Empty(t, validation.IsValidLabelValue(value), text)
		require.False(t, seen[value], text)
		require.Equal(t, value, labelValue(value))
		seen[value] = true
	}
}
