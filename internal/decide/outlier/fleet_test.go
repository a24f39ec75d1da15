package outlier

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// server is a report and a Node that a test can change. It starts with eight GPUs, eight InfiniBand NICs and an Ethernet NIC.
type server struct {
	*pb.Inventory

	object     *pb.Node
	gpus, nics []*pb.Device
	ethernet   *pb.Device
}

type change func(*server)

func newServer() *server {
	s := &server{object: &pb.Node{Labels: map[string]string{}}, Inventory: &pb.Inventory{Complete: true, Host: &pb.Host{
		Kernel: &pb.Kernel{Release: "6.5"}, Dmi: map[string]string{"sys_vendor": "Example", "product_name": "G8", "bios_version": "1.0"},
		Cpu: &pb.Cpu{Sockets: 2, Multithreading: true},
	}}}
	link := func() *pb.PcieLink { return &pb.PcieLink{MaxSpeedGts: new(32.0), Width: new(int32(16))} }
	for i := range 8 {
		s.gpus = append(s.gpus, &pb.Device{
			PciAddress: fmt.Sprintf("0000:1%d:00.0", i), VendorId: "10de", DeviceId: "2330", ProductName: "H100", Link: link(),
			Driver: "nvidia", DriverVersion: "550", Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}},
		})
		s.nics = append(s.nics, &pb.Device{
			PciAddress: fmt.Sprintf("0000:2%d:00.0", i), VendorId: "15b3", DeviceId: "1021", ProductName: "CX7", Link: link(),
			Driver: "mlx5_core", FirmwareVersion: "28.39", Kind: &pb.Device_Nic{Nic: &pb.Nic{
				Interfaces: []*pb.Interface{{Name: fmt.Sprint("ib", i), State: "up", Mtu: new(int32(4092))}},
				RdmaPorts:  []*pb.RdmaPort{{Active: new(true), State: "ACTIVE", RateGbps: new(400.0), LinkLayer: "InfiniBand"}},
			}},
		})
	}
	s.ethernet = &pb.Device{PciAddress: "0000:30:00.0", VendorId: "8086", DeviceId: "1563", Driver: "ixgbe", Kind: &pb.Device_Nic{Nic: &pb.Nic{
		Interfaces: []*pb.Interface{{Name: "eno1", State: "up", SpeedMbps: new(int32(10_000))}},
	}}}
	s.Devices = slices.Concat(s.gpus, s.nics, []*pb.Device{s.ethernet})
	return s
}

func (s *server) remove(gone ...*pb.Device) {
	s.Devices = slices.DeleteFunc(s.Devices, func(device *pb.Device) bool { return slices.Contains(gone, device) })
}

func (s *server) port(nic int) *pb.RdmaPort { return s.nics[nic].GetNic().GetRdmaPorts()[0] }

// batch is some identical servers.
type batch struct {
	size    int
	changes []change
}

func some(size int, changes ...change) batch { return batch{size, changes} }

// newFleet names the nodes of the first batch a0, a1 and so on, and those of the second b0, b1.
func newFleet(t testing.TB, batches ...batch) (nodes []Node) {
	t.Helper()
	for letter, b := range batches {
		s := newServer()
		for _, apply := range b.changes {
			apply(s)
		}
		m, err := machine.New(s.Inventory)
		require.NoError(t, err)
		for i := range b.size {
			object := proto.CloneOf(s.object)
			object.Name = fmt.Sprintf("%c%d", 'a'+letter, i)
			nodes = append(nodes, Node{object, m})
		}
	}
	return nodes
}

// findings has a line for each difference and for each split.
func findings(groups []*pb.NodeGroup) (lines []string) {
	name := func(p *pb.Property) string { return strings.TrimSpace(p.GetSubjectName() + " " + p.GetName()) }
	for _, group := range groups {
		for _, node := range group.GetOutliers() {
			for _, d := range node.GetDifferences() {
				lines = append(lines, fmt.Sprintf("%s: %s %s, not %s %v", node.GetName(), name(d.GetProperty()), d.GetValue(), strings.Join(d.GetUsual(), " or "), d.GetPciAddresses()))
			}
		}
		for _, s := range group.GetSplits() {
			var sides []string
			for _, side := range s.GetSides() {
				var traits []string
				for _, trait := range side.GetTraits() {
					traits = append(traits, name(trait.GetProperty())+" "+trait.GetValue())
				}
				sides = append(sides, fmt.Sprint(len(side.GetNodes()), " with ", strings.Join(traits, ", ")))
			}
			lines = append(lines, strings.Join(sides, " | "))
		}
	}
	return lines
}

func sevenGPUs(s *server) { s.remove(s.gpus[3]) }

func newKernel(s *server) { s.Host.Kernel.Release = "6.8" }

func newDriver(s *server) {
	for _, gpu := range s.gpus {
		gpu.DriverVersion = "570"
	}
}

func newFirmware(s *server) {
	for _, nic := range s.nics {
		nic.FirmwareVersion = "28.41"
	}
}

func portDown(nic int) change {
	return func(s *server) {
		s.port(nic).Active, s.port(nic).State, s.port(nic).RateGbps = new(false), "DOWN", new(10.0)
		s.nics[nic].GetNic().GetInterfaces()[0].State = "down"
	}
}

func handedOver(nic int, driver string) change {
	return func(s *server) {
		s.nics[nic].Driver, s.nics[nic].FirmwareVersion, s.nics[nic].Kind = driver, "", &pb.Device_Nic{Nic: &pb.Nic{HandedOver: true}}
		s.nics[nic].Unknown = []string{machine.FieldInterfaces, machine.FieldRDMAPorts}
	}
}

func label(key, value string) change { return func(s *server) { s.object.Labels[key] = value } }
