package model

import (
	"fmt"
	"strconv"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// A server has two GPUs and three InfiniBand adapters with one port each. The last of those is a spare.
const (
	gpu0 = iota
	gpu1
	nic0
	nic1
	spareNIC
	deviceCount
)

// The rates of a port, in Gb/s.
const (
	portDown = 0
	slowRate = 100
	fullRate = 400
)

const spareAddress = "0000:14:00.0"

func addressOf(index int) string { return fmt.Sprintf("0000:1%d:00.0", index) }

func isGPU(index int) bool { return index < nic0 }

// device is the truth about one device.
type device struct {
	gone, unbound, unreadable bool
	// A GPU that is asleep is not asked whether it responds. sawDead is what the running probe last learnt of that.
	dead, asleep, sawDead bool
	// held is set while a pod has a NIC's interface and port in its own namespace.
	held bool
	rate int
}

// isHeld leaves out a NIC that has nothing for a pod to hold, or that the probe cannot read at all.
func (d device) isHeld() bool { return d.held && !d.gone && !d.unbound && !d.unreadable }

// server is the truth about a machine and its probe, in the histories of faults.
type server struct {
	devices  [deviceCount]device
	cloudNIC bool
	boot     int
	// xid is the number of the log's latest line about a fatal Xid on the first GPU, and zero if the log has none. Lines
	// before firstNewLine were old when the running probe first read the log.
	lines, xid, firstNewLine uint64
	// appXid is an application's Xid, which is only a Notice.
	appXid bool
}

func newServer(boot int) *server {
	return &server{boot: boot, devices: [deviceCount]device{nic0: {rate: fullRate}, nic1: {rate: fullRate}}}
}

// scan is the probe looking at the GPUs that are awake.
func (s *server) scan() {
	for i := range nic0 {
		if d := &s.devices[i]; d.gone || !d.asleep && !d.unreadable {
			d.sawDead = d.dead && !d.gone
		}
	}
}

func (s *server) inventory() *pb.Inventory {
	inventory := &pb.Inventory{Complete: true, BootId: strconv.Itoa(s.boot), KernelLog: &pb.KernelLog{FirstNewSequence: s.firstNewLine}}
	for i, d := range s.devices {
		if d.gone {
			continue
		}
		reported := either(isGPU(i), d.asGPU, d.asNIC)()
		reported.PciAddress = addressOf(i)
		if inventory.Devices = append(inventory.Devices, reported); d.unreadable {
			inventory.Complete = false
			inventory.Unreadable = append(inventory.Unreadable, &pb.ReadError{Subject: addressOf(i), Error: "the read timed out"})
		} else if d.sawDead {
			inventory.Faults = append(inventory.Faults, &pb.Fault{Code: "NotResponding", Severity: "Fatal", PciAddress: addressOf(i)})
		}
	}
	if s.cloudNIC {
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: "0000:20:00.0", VendorId: "1d0f", DeviceId: "ec20", PciClass: "0200", Driver: "ena", Responding: new(true),
			Kind: &pb.Device_Nic{Nic: &pb.Nic{Interfaces: []*pb.Interface{{Name: "eth1", State: "up"}}}},
		})
	}
	for _, d := range inventory.GetDevices() {
		inventory.Pci = append(inventory.Pci, &pb.PciFunction{PciAddress: d.GetPciAddress(), VendorId: d.GetVendorId(), DeviceId: d.GetDeviceId(), PciClass: d.GetPciClass()})
	}
	if old := s.xid < s.firstNewLine; s.xid > 0 {
		inventory.Faults = append(inventory.Faults, &pb.Fault{
			Code: "Xid", Number: 79, Severity: either(old, "Notice", "Fatal"), FatalIfNew: old, Sequence: new(s.xid), PciAddress: addressOf(gpu0),
		})
	}
	if s.appXid {
		inventory.Faults = append(inventory.Faults, &pb.Fault{Code: "Xid", Number: 13, Severity: "Notice", Sequence: new(uint64(1)), PciAddress: addressOf(gpu1)})
	}
	return inventory
}

func (d device) asGPU() *pb.Device {
	gpu := &pb.Device{VendorId: "10de", DeviceId: "2330", PciClass: "0302", Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}}
	if d.unreadable {
		gpu.Unknown = []string{"driver", "responding"}
		return gpu
	}
	if gpu.Driver = either(d.unbound, "", "nvidia"); !d.asleep || d.sawDead {
		gpu.Responding = new(!d.sawDead)
	}
	return gpu
}

func (d device) asNIC() *pb.Device {
	nic := &pb.Nic{HandedOver: d.isHeld()}
	adapter := &pb.Device{
		VendorId: "15b3", DeviceId: "1021", PciClass: "0207", Driver: either(d.unbound, "", "mlx5_core"), Responding: new(true), Kind: &pb.Device_Nic{Nic: nic},
	}
	switch up := d.rate != portDown; {
	case d.unreadable && !d.unbound: // The port is listed, without its state.
		adapter.Unknown, nic.RdmaDevices = []string{"nic.interfaces", "nic.rdmaPorts"}, []string{"mlx5"}
		nic.RdmaPorts = []*pb.RdmaPort{{Device: "mlx5", Port: 1, LinkLayer: "InfiniBand"}}
	case d.unreadable, d.isHeld():
		adapter.Unknown = []string{"nic.interfaces", "nic.rdmaDevices", "nic.rdmaPorts"}
	case !d.unbound:
		// The kernel gives a rate for a port that is down too.
		nic.RdmaDevices, nic.Interfaces = []string{"mlx5"}, []*pb.Interface{{Name: "ib", State: either(up, "up", "down")}}
		nic.RdmaPorts = []*pb.RdmaPort{{
			Device: "mlx5", Port: 1, Active: &up, State: either(up, "ACTIVE", "DOWN"), LinkLayer: "InfiniBand", RateGbps: new(float64(max(d.rate, 10))),
		}}
	}
	return adapter
}
