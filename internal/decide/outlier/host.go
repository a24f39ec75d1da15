package outlier

import (
	"cmp"
	"slices"
	"strconv"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// hostValues has a host's value for each attribute, or "" where that is unknown or is a device's attribute.
type hostValues [attributes]string

func readHost(node Node) (values hostValues) {
	m, kubelet := node.Machine, node.Object.GetSystem()
	values[kernel] = cmp.Or(hostIn(m.Parts[part.Kernel]).GetKernel().GetRelease(), kubelet.GetKernelVersion())
	values[osImage] = cmp.Or(hostIn(m.Parts[part.OSRelease]).GetOsRelease()["PRETTY_NAME"], kubelet.GetOsImage())
	values[bios] = m.Host.GetDmi()["bios_version"]

	cpu := hostIn(m.Parts[part.CPU]).GetCpu()
	values[cpuModel] = cpu.GetModelName()
	values[sockets], values[numaNodes] = positive(cpu.GetSockets()), positive(m.Host.GetMemory().GetNumaNodes())
	const field = "cpu.multithreading"
	if cpu.GetSockets() > 0 && !slices.Contains(m.Host.GetUnknown(), field) && !slices.Contains(m.Host.GetAbsent(), field) {
		values[multithreading] = either(cpu.GetMultithreading(), "on", "off")
	}
	return values
}

// hostIn returns the host facts in one part of a report, which may be nil. Joining the parts would copy them for each node.
func hostIn(p *part.Part) *pb.Host {
	if p == nil {
		return nil
	}
	return p.Content.GetHost()
}

// positive formats a number, or returns "" for the zero that stands for one that is not known.
func positive(number int32) string {
	return either(number > 0, strconv.Itoa(int(number)), "")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
