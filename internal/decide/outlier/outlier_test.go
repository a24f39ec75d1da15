package outlier

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

func TestEachDifferenceIsReportedOnce(t *testing.T) {
	for want, odd := range map[string]change{
		"GPU H100 count 7, not 8 [0000:13:00.0]":                                      sevenGPUs,
		"NIC CX7 count 7, not 8 [0000:21:00.0]":                                       func(s *server) { s.remove(s.nics[1]) },
		"NIC 8086:1563 count 0, not 1 [0000:30:00.0]":                                 func(s *server) { s.remove(s.ethernet) },
		"GPU H100 count 7, not 8 []":                                                  func(s *server) { sevenGPUs(s); s.gpus[7].PciAddress = "0000:19:00.0" },
		"GPU H100 responding yes on 7, no on 1, not yes [0000:12:00.0]":               func(s *server) { s.gpus[2].Responding, s.gpus[2].Link = new(false), nil },
		"GPU H100 driver nvidia on 7, none on 1, not nvidia [0000:10:00.0]":           func(s *server) { s.gpus[0].Driver = "" },
		"GPU H100 PCIe width x16 on 7, x8 on 1, not x16 [0000:15:00.0]":               func(s *server) { s.gpus[5].Link.Width = new(int32(8)) },
		"NIC CX7 PCIe speed 32 GT/s on 7, 8 GT/s on 1, not 32 GT/s [0000:20:00.0]":    func(s *server) { s.nics[0].Link.ReducedSpeedGts = new(8.0) },
		"NIC CX7 RDMA port ACTIVE on 7, DOWN on 1, not ACTIVE [0000:24:00.0]":         portDown(4),
		"NIC CX7 RDMA rate 400 Gb/s on 7, 200 Gb/s on 1, not 400 Gb/s [0000:22:00.0]": func(s *server) { s.port(2).RateGbps = new(200.0) },
		"NIC CX7 MTU 4092 on 7, 2044 on 1, not 4092 [0000:20:00.0]":                   func(s *server) { s.nics[0].GetNic().Interfaces[0].Mtu = new(int32(2044)) },
		"NIC 8086:1563 link speed 1000 Mb/s, not 10000 Mb/s [0000:30:00.0]":           func(s *server) { s.ethernet.GetNic().Interfaces[0].SpeedMbps = new(int32(1000)) },
		"NIC CX7 firmware 28.39 on 7, 28.36 on 1, not 28.39 [0000:27:00.0]":           func(s *server) { s.nics[7].FirmwareVersion = "28.36" },
		"driver ixgbe version 5.20, not none [0000:30:00.0]":                          func(s *server) { s.ethernet.DriverVersion = "5.20" },
		"kernel 6.8, not 6.5 []":                                                      newKernel,
		"kernel 6.1, not 6.5 []":                                                      func(s *server) { s.Host.Kernel, s.object.System = nil, &pb.NodeSystem{KernelVersion: "6.1"} },
		"BIOS 0.9, not 1.0 []":                                                        func(s *server) { s.Host.Dmi["bios_version"] = "0.9" },
		"multithreading off, not on []":                                               func(s *server) { s.Host.Cpu.Multithreading = false },
	} {
		assert.Equal(t, []string{"b0: " + want}, findings(Find(newFleet(t, some(2), some(1, odd)), "")))
	}
}

func TestWhatIsNoDifference(t *testing.T) {
	add := func(device *pb.Device) change { return func(s *server) { s.Devices = append(s.Devices, device) } }
	nic := &pb.Device_Nic{Nic: &pb.Nic{}}
	for name, odd := range map[string]change{
		"a virtual function":        add(&pb.Device{PciAddress: "0000:40:00.1", VendorId: "15b3", DeviceId: "101e", Physfn: "0000:20:00.0", Kind: nic}),
		"how many are configured":   func(s *server) { s.nics[0].GetNic().NumVfs = new(int32(8)) },
		"a NIC that a cloud lends":  add(&pb.Device{PciAddress: "0000:40:00.0", VendorId: "1d0f", DeviceId: "ec20", PciClass: "0200", Driver: "ena", Kind: nic}),
		"a NIC in a pod":            handedOver(0, "mlx5_core"),
		"a NIC bound to vfio-pci":   handedOver(0, "vfio-pci"),
		"firmware that is not read": func(s *server) { s.nics[0].FirmwareVersion = "" },
		"a sleeping GPU's link":     func(s *server) { s.gpus[0].Link.Width = nil },
		"other addresses and names": func(s *server) {
			s.ethernet.PciAddress, s.ethernet.GetNic().Interfaces[0].Name = "0000:31:00.0", "eth0"
		},
		"an older pci.ids":         func(s *server) { s.gpus[0].ProductName = "" },
		"a driver that is unknown": func(s *server) { s.gpus[0].Driver, s.gpus[0].Unknown = "", []string{machine.FieldDriver} },
		"unknown host facts":       func(s *server) { s.Host.Kernel, s.Host.Cpu = nil, nil },
		"an IPoIB child": func(s *server) {
			s.nics[0].GetNic().Interfaces = append(s.nics[0].GetNic().Interfaces, &pb.Interface{Name: "ib0.8001", State: "down", Mtu: new(int32(2044))})
		},
		"a function that may be the eighth GPU": func(s *server) {
			sevenGPUs(s)
			s.Complete, s.Pci = false, []*pb.PciFunction{{PciAddress: s.gpus[3].GetPciAddress()}}
		},
	} {
		groups := Find(newFleet(t, some(4), some(1, odd)), "")
		require.Len(t, groups, 1, name)
		assert.Empty(t, findings(groups), name)
	}
}

func TestOutliersAndSplits(t *testing.T) {
	const lacksGPU = ": GPU H100 count 7, not 8 [0000:13:00.0]"
	kernel := func(release string) change { return func(s *server) { s.Host.Kernel.Release = release } }
	noGPUs := func(s *server) { s.remove(s.gpus...) }
	for name, c := range map[string]struct {
		fleet []batch
		want  []string
	}{
		"a node on its own has nothing to differ from": {fleet: []batch{some(1, sevenGPUs)}},
		"of two nodes, neither is the odd one": {
			[]batch{some(1), some(1, sevenGPUs)}, []string{"1 with GPU H100 count 7 | 1 with GPU H100 count 8"},
		},
		"a tie is a split": {
			[]batch{some(2), some(2, sevenGPUs)}, []string{"2 with GPU H100 count 7 | 2 with GPU H100 count 8"},
		},
		"two in five that lack a GPU stand out": {
			[]batch{some(3), some(2, sevenGPUs)}, []string{"b0" + lacksGPU, "b1" + lacksGPU},
		},
		"an upgrade that is halfway is one split": {
			[]batch{some(1001), some(999, newKernel, newDriver, newFirmware)},
			[]string{"1001 with kernel 6.5, driver nvidia version 550, NIC CX7 firmware 28.39 | 999 with kernel 6.8, driver nvidia version 570, NIC CX7 firmware 28.41"},
		},
		"an upgrade that has just begun in a large fleet is a split too": {
			[]batch{some(950), some(50, newKernel)}, []string{"950 with kernel 6.5 | 50 with kernel 6.8"},
		},
		"the nodes that an upgrade missed stand out": {
			[]batch{some(18, newKernel), some(2)}, []string{"b0: kernel 6.5, not 6.8 []", "b1: kernel 6.5, not 6.8 []"},
		},
		"an upgrade does not hide a missing GPU": {
			[]batch{some(2), some(1, newKernel), some(1, newKernel, sevenGPUs)}, []string{"c0" + lacksGPU, "2 with kernel 6.5 | 2 with kernel 6.8"},
		},
		"a third version stands out from both sides": {
			[]batch{some(10), some(9, newKernel), some(1, kernel("5.4"))}, []string{"c0: kernel 5.4, not 6.5 or 6.8 []", "10 with kernel 6.5 | 9 with kernel 6.8"},
		},
		"a node with half of an upgrade stands out": {
			[]batch{some(12, newFirmware), some(10, newKernel), some(1, newKernel, newFirmware)},
			[]string{
				"c0: NIC CX7 firmware 28.41, not 28.39 [0000:20:00.0 0000:21:00.0 0000:22:00.0 0000:23:00.0 0000:24:00.0 0000:25:00.0 0000:26:00.0 0000:27:00.0]",
				"12 with kernel 6.5, NIC CX7 firmware 28.41 | 11 with kernel 6.8, NIC CX7 firmware 28.39",
			},
		},
		"two unrelated upgrades are two splits": {
			[]batch{some(2), some(1, newKernel), some(1, newDriver), some(2, newKernel, newDriver)},
			[]string{"3 with kernel 6.5 | 3 with kernel 6.8", "3 with driver nvidia version 550 | 3 with driver nvidia version 570"},
		},
		"with no majority there is no outlier": {
			[]batch{some(2), some(1, kernel("1")), some(1, kernel("2"))}, []string{"2 with kernel 6.5 | 1 with kernel 1 | 1 with kernel 2"},
		},
		"one model of server is sold with and without GPUs": {
			[]batch{some(6), some(5, noGPUs), some(1, sevenGPUs)},
			[]string{"c0: GPU H100 count 7, not 8 or 0 [0000:13:00.0]", "6 with GPU H100 count 8 | 5 with GPU H100 count 0"},
		},
		"a port that is down everywhere is usual, and a second is not": {
			[]batch{some(3, portDown(7)), some(1, portDown(7), portDown(2)), some(1, portDown(7), handedOver(0, "vfio-pci"))},
			[]string{"b0: NIC CX7 RDMA port ACTIVE on 6, DOWN on 2, not ACTIVE on 7, DOWN on 1 [0000:22:00.0]"},
		},
	} {
		assert.Equal(t, c.want, findings(Find(newFleet(t, c.fleet...), "")), name)
	}
}

func TestGrouping(t *testing.T) {
	product := func(name string) change { return func(s *server) { s.Host.Dmi["product_name"] = name } }
	nodes := newFleet(t,
		some(1, label(corev1.LabelInstanceTypeStable, "p5"), label("rack", "1")),
		some(1, label(corev1.LabelInstanceType, "p5"), label("rack", "2")),
		some(1, label(corev1.LabelInstanceTypeStable, "k3s"), label("rack", "1")),
		some(1),
		some(1, product("To Be Filled By O.E.M.")),
		some(1, sevenGPUs, func(s *server) { s.Host = nil }),
		some(1, product(""), func(s *server) { s.remove(s.gpus...) }),
	)
	list := func(groups []*pb.NodeGroup) (lines []string) {
		for _, group := range groups {
			lines = append(lines, fmt.Sprint(group.GetBasis(), " ", group.GetName(), " ", group.GetNodes()))
		}
		return lines
	}
	assert.Equal(t, []string{
		"BASIS_MACHINE_MODEL Example G8 [c0 d0]", "BASIS_GPU_MODEL GPU 10de:2330 [e0 f0]", "BASIS_GPU_MODEL no GPU [g0]", "BASIS_INSTANCE_TYPE p5 [a0 b0]",
	}, list(Find(nodes, "")))
	assert.Equal(t, []string{"BASIS_LABEL 1 [a0 c0]", "BASIS_LABEL 2 [b0]"}, list(Find(nodes[:3], "rack")))
}

func TestRandomFleets(t *testing.T) {
	changes := []change{sevenGPUs, newKernel, newDriver, newFirmware, portDown(1), portDown(2), handedOver(5, "vfio-pci")}
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		batches := make([]batch, 1+random.IntN(5))
		for i := range batches {
			batches[i].size = 1 + random.IntN(1+random.IntN(30))
			for _, apply := range changes {
				if random.IntN(4) == 0 {
					batches[i].changes = append(batches[i].changes, apply)
				}
			}
		}
		nodes := newFleet(t, batches...)
		group := Find(nodes, "")[0]
		random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		require.True(t, proto.Equal(group, Find(nodes, "")[0]), "the order of the nodes does not matter")

		differing := map[string]int{}
		for _, node := range group.GetOutliers() {
			for _, d := range node.GetDifferences() {
				require.NotContains(t, d.GetUsual(), d.GetValue())
				differing[d.GetProperty().GetSubject()+d.GetProperty().GetName()]++
			}
		}
		for of, count := range differing {
			require.Less(t, 2*count, len(nodes), "the outliers in %s are a minority", of)
		}
	}
}

// BenchmarkFind compares 5,000 nodes that share one shape, and as many that each have their own.
func BenchmarkFind(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	varied := make([]batch, 5000)
	for i := range varied {
		varied[i] = some(1, func(s *server) {
			s.ethernet.GetNic().Interfaces[0].Name, s.Host.Kernel.Release = fmt.Sprintf("enx%012x", i), fmt.Sprint("6.", i%5)
			for _, nic := range s.nics {
				nic.FirmwareVersion = fmt.Sprint("28.", 39+random.IntN(3))
			}
		})
	}
	for name, batches := range map[string][]batch{"alike": {some(2490), some(2490, newKernel), some(20, sevenGPUs)}, "varied": varied} {
		nodes := newFleet(b, batches...)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.Len(b, Find(nodes, "")[0].GetNodes(), 5000)
			}
		})
	}
}
