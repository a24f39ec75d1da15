package baseline

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// restoreLinks puts back the ports and interfaces that a NIC no longer has at all, as when its driver has gone.
func (v *View) restoreLinks(device *pb.Device, best Profile, guess Guess) {
	nic := device.GetNic()
	if guess == AsSeen || nic == nil {
		return
	}
	if had := len(nic.GetRdmaPorts()); had < len(best.Ports) && !slices.Contains(device.GetUnknown(), machine.FieldRDMAPorts) {
		for _, port := range v.ports(best.Ports[had:], guess) {
			nic.RdmaPorts, v.Restored[port] = append(nic.RdmaPorts, port), true
		}
	}
	if had := len(nic.GetInterfaces()); had < len(best.Interfaces) && !slices.Contains(device.GetUnknown(), machine.FieldInterfaces) {
		for _, iface := range v.interfaces(best.Interfaces[had:], guess) {
			nic.Interfaces, v.Restored[iface] = append(nic.Interfaces, iface), true
		}
	}
}

func (v *View) ports(links []Link, guess Guess) (ports []*pb.RdmaPort) {
	for _, link := range links {
		port := &pb.RdmaPort{Active: new(false), State: "DOWN", LinkLayer: link.Layer}
		v.hide(port, "device", "port")
		if guess == AtBest && link.Up {
			port.Active, port.State, port.RateGbps = new(true), "ACTIVE", new(float64(link.Rate)/mbpsPerGbps)
		}
		if port.GetActive() && link.Rate == 0 {
			v.hide(port, "rateGbps")
		}
		ports = append(ports, port)
	}
	return ports
}

func (v *View) interfaces(links []Link, guess Guess) (interfaces []*pb.Interface) {
	for _, link := range links {
		iface := &pb.Interface{State: "down"}
		v.hideAllBut(iface, "state", "speedMbps")
		if guess == AtBest && link.Up {
			iface.State, iface.SpeedMbps = "up", new(int32(min(link.Rate, maxRate)))
		}
		if iface.GetState() == "up" && link.Rate == 0 {
			v.hide(iface, "speedMbps")
		}
		interfaces = append(interfaces, iface)
	}
	return interfaces
}

func (v *View) hide(message proto.Message, fields ...string) {
	v.Hidden[message] = append(v.Hidden[message], fields...)
}

func (v *View) hideAllBut(message proto.Message, known ...string) {
	fields := message.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if name := fields.Get(i).JSONName(); !slices.Contains(known, name) {
			v.hide(message, name)
		}
	}
}
