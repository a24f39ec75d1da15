package query

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

// summary is the hardware summary that all machines of one shape share. It must not be modified.
type summary struct{ *pb.Hardware }

func (s summary) withMissing(count int) *pb.Hardware {
	if count == 0 {
		return s.Hardware
	}
	hardware := proto.CloneOf(s.Hardware)
	hardware.Missing = int32(count)
	return hardware
}

func (s *Server) summarize(shape *machine.Shape) summary {
	if known, found := s.summaries.Get(shape.ID); found {
		return known.(summary)
	}
	made := summary{summarize(shape.Devices)}
	s.summaries.Add(shape.ID, made)
	return made
}

func summarize(devices []*pb.Device) *pb.Hardware {
	hardware := &pb.Hardware{}
	var gpus, nics []*pb.Device
	for _, device := range devices {
		switch {
		case machine.IsPhysicalGPU(device):
			gpus = append(gpus, device)
			if model := cmp.Or(device.GetProductName(), machine.Model(device)); len(gpus) == 1 {
				hardware.GpuModel = model
			} else if model != hardware.GetGpuModel() {
				hardware.GpuModel = "mixed"
			}
		case device.GetNic() != nil && device.GetPhysfn() == "":
			nics = append(nics, device)
			for _, port := range device.GetNic().GetRdmaPorts() {
				if hardware.RdmaPorts++; port.GetActive() {
					hardware.ActiveRdmaPorts++
				}
			}
		}
	}
	hardware.Gpus, hardware.Nics = int32(len(gpus)), int32(len(nics))
	if len(gpus) == 0 {
		return hardware
	}

	// On a machine with RDMA, only NICs with an active RDMA port count. A GPU's traffic does not fall back to the
	// management NIC when the NIC beside it is down.
	nics = slices.DeleteFunc(nics, func(nic *pb.Device) bool {
		return !machine.Responds(nic) || hardware.GetRdmaPorts() > 0 && !slices.ContainsFunc(nic.GetNic().GetRdmaPorts(), (*pb.RdmaPort).GetActive)
	})
	var total int32
	farthest := topology.PIX
	for _, gpu := range gpus {
		distance := topology.Unknown
		if nearest := topology.Nearest(gpu, nics); len(nearest) > 0 && machine.Responds(gpu) {
			distance = topology.Between(gpu, nearest[0])
		}
		if total += closeness[distance]; closeness[distance] < closeness[farthest] {
			farthest = distance
		}
	}
	hardware.Closeness, hardware.Farthest = total/hardware.GetGpus(), farthest.String()
	return hardware
}

var closeness = [...]int32{topology.PIX: 100, topology.PXB: 80, topology.PHB: 60, topology.NODE: 40, topology.SYS: 20}
