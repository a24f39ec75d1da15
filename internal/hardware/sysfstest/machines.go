package sysfstest

import "fmt"

// GPUServer has eight H100s, each sharing a PCIe switch with a 400 Gb/s InfiniBand
// NIC; four NVSwitches; an Intel management NIC; and a BMC's display chip.
func GPUServer() Machine {
	machine := Machine{
		{Address: "0000:02:00.0", VendorID: "1a03", DeviceID: "2000", ClassID: "0300", Driver: "ast", Bridges: []string{"0000:00:1c.0"}},
		{
			Address: "0000:01:00.0", VendorID: "8086", DeviceID: "1563", ClassID: "0200", Driver: "ixgbe", Bridges: []string{"0000:00:01.0"},
			Interfaces: []Interface{{Name: "eno1", MAC: mac(0xe0), SpeedMbps: 10_000}},
		},
	}
	for i := range 8 {
		bus := railBus(i)
		behindSwitch := func(port int) []string { return []string{address(bus, 1), address(bus+1, 0), address(bus+2, port)} }
		machine = append(machine, Device{
			Address: GPUAddress(i), VendorID: "10de", DeviceID: "2330", ClassID: "0302", Driver: "nvidia",
			NUMANode: i / 4, IOMMUGroup: fmt.Sprint(20 + 2*i), Bridges: behindSwitch(0),
		}, Device{
			Address: InfiniBandAddress(i), VendorID: "15b3", DeviceID: "1021", ClassID: "0207", Driver: "mlx5_core",
			NUMANode: i / 4, IOMMUGroup: fmt.Sprint(21 + 2*i), Bridges: behindSwitch(1), TotalVFs: 16,
			Interfaces: []Interface{{Name: fmt.Sprint("ib", i), MAC: "00:00:10:49:fe:80:00:00:00:00:00:00:02:00:" + mac(i), SpeedMbps: 400_000}},
			RDMAPorts:  []RDMAPort{{Device: fmt.Sprint("mlx5_", i), Port: 1, RateGbps: 400, LinkLayer: "InfiniBand"}},
		})
	}
	for i := range 4 {
		machine = append(machine, Device{
			Address: address(0x07+i, 0), VendorID: "10de", DeviceID: "22a3", ClassID: "0680", Driver: "nvidia-nvswitch",
			Bridges: []string{"0000:04:01.0", "0000:05:00.0", address(0x06, i)},
		})
	}
	return machine
}

// GPUAddress is the PCI address of a GPUServer's GPU, counted from 0.
func GPUAddress(i int) string { return address(railBus(i)+3, 0) }

// InfiniBandAddress is the PCI address of the NIC beside a GPUServer's GPU.
func InfiniBandAddress(i int) string { return address(railBus(i)+4, 0) }

// SRIOVHost has a dual-port ConnectX-6 Dx with four virtual functions on each port.
// The last on each is bound to vfio-pci, and so has no interface.
func SRIOVHost() Machine {
	var machine Machine
	for port := range 2 {
		physical := Device{
			Address: fmt.Sprintf("0000:3b:00.%d", port), VendorID: "15b3", DeviceID: "101d", ClassID: "0200", Driver: "mlx5_core",
			Bridges: []string{"0000:3a:00.0"}, TotalVFs: 8, NumVFs: 4,
			Interfaces: []Interface{{Name: fmt.Sprintf("ens1f%d", port), MAC: mac(port), SpeedMbps: 100_000, PortName: fmt.Sprint("p", port)}},
			RDMAPorts:  []RDMAPort{{Device: fmt.Sprint("mlx5_", port), Port: 1, RateGbps: 100, LinkLayer: "Ethernet"}},
		}
		machine = append(machine, physical)
		for i := range physical.NumVFs {
			virtual := Device{
				Address: fmt.Sprintf("0000:3b:%02x.%d", port+1, i), VendorID: "15b3", DeviceID: "101e", ClassID: "0200", Driver: "vfio-pci",
				Bridges: physical.Bridges, Physfn: physical.Address, IOMMUGroup: fmt.Sprint(60 + 4*port + i),
			}
			if i < physical.NumVFs-1 {
				virtual.Driver = "mlx5_core"
				virtual.Interfaces = []Interface{{Name: fmt.Sprintf("ens1f%dv%d", port, i), MAC: mac(0x10*(port+1) + i), SpeedMbps: 100_000}}
			}
			machine = append(machine, virtual)
		}
	}
	return machine
}

// PlainVM has a virtio NIC, a virtual VGA and no GPU.
func PlainVM() Machine {
	return Machine{
		{Address: "0000:00:00.0", VendorID: "8086", DeviceID: "1237", ClassID: "0600", NUMANode: -1},
		{Address: "0000:00:02.0", VendorID: "1013", DeviceID: "00b8", ClassID: "0300", NUMANode: -1, Driver: "cirrus"},
		{
			Address: "0000:00:03.0", VendorID: "1af4", DeviceID: "1000", ClassID: "0200", NUMANode: -1, Driver: "virtio-pci",
			Interfaces: []Interface{{Name: "eth0", MAC: mac(1)}},
		},
	}
}

// railBus is the root bus of a GPU and its NIC.
func railBus(i int) int { return 0x16 + 0x18*i }

func address(bus, slot int) string { return fmt.Sprintf("0000:%02x:%02x.0", bus, slot) }

func mac(last int) string { return fmt.Sprintf("02:00:00:00:00:%02x", last) }
