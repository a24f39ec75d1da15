// Package host reads the facts about a machine other than its PCI devices: its OS, kernel, processors, memory, disks and
// USB devices. The values are those that node-feature-discovery (NFD) gives, so that rules can take over its labels.
package host

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/jobs"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// Reader reads one machine's facts repeatedly. It is not safe for concurrent use.
type Reader struct {
	facts  []*fact
	runner jobs.Runner
	last   *pb.Host
}

// NewReader returns a Reader of the machine in a root.
func NewReader(root sysroot.Root) *Reader {
	f, r := files{root}, &Reader{}
	add := func(interval time.Duration, read func() (*pb.Host, error), fields ...string) {
		if !root.Live {
			interval = everyScan
		}
		r.facts = append(r.facts, &fact{fields: fields, interval: interval, read: read})
	}
	add(everyScan, f.osRelease, "osRelease")
	add(once, f.kernelVersion, "kernel.release", "kernel.version")
	add(everyScan, f.modules, "kernel.modules")
	add(once, parseOnChange(f.builtinModulesFile, parseBuiltinModules), "kernel.builtinModules")
	add(once, parseOnChange(f.configFile, parseConfig), "kernel.config")
	add(everyScan, f.selinux, "kernel.selinux")
	add(everyScan, f.kvm, "kernel.kvm")
	add(once, f.cpuModel, "cpu.vendorId", "cpu.family", "cpu.model", "cpu.modelName", "cpu.flags")
	add(once, f.cpuFeatures, "cpu.features", "cpu.avx10Version", "cpu.hypervisor")
	add(minutely, f.cpuTopology, "cpu.multithreading", "cpu.sockets")
	add(minutely, f.pstate, "cpu.pstate")
	add(minutely, f.cstate, "cpu.cstate")
	add(minutely, f.security, "cpu.security")
	add(minutely, f.numaNodes, "memory.numaNodes")
	add(everyScan, f.swap, "memory.swap")
	add(minutely, f.nvDevices, "memory.nv")
	add(minutely, f.hugepages, "memory.hugepages")
	add(minutely, f.disks, "disks", "nonRotationalDisk")
	add(everyScan, f.usb, "usb")
	add(once, f.dmi, "dmi")
	return r
}

// Read returns the facts, which the caller must not modify, and why the unknown ones could not be read. The Host, and
// each of its messages, lists and maps, is the same as the last time unless something in it has changed.
func (r *Reader) Read(now time.Time) (*pb.Host, []*pb.ReadError) {
	var batch []*jobs.Job
	for _, f := range r.facts {
		if job := f.start(now); job != nil {
			batch = append(batch, job)
		}
	}
	r.runner.Run(batch)

	var unreadable []*pb.ReadError
	changed := map[string]bool{}
	for _, f := range r.facts {
		if f.finish() {
			part, _, _ := strings.Cut(f.fields[0], ".")
			changed[part] = true
		}
		if f.state == unknown {
			unreadable = append(unreadable, f.readError())
		}
	}
	if len(changed) > 0 {
		r.last = r.assemble(changed)
	}
	return r.last, unreadable
}

// assemble puts the facts together. changed has the names of the Host's fields in which something has changed.
func (r *Reader) assemble(changed map[string]bool) *pb.Host {
	host := &pb.Host{}
	for _, f := range r.facts {
		switch f.state {
		case known:
			shareFields(host.ProtoReflect(), f.value.ProtoReflect())
		case absent:
			host.Absent = append(host.Absent, f.fields...)
		default:
			host.Unknown = append(host.Unknown, f.fields...)
		}
	}
	slices.Sort(host.GetAbsent())
	slices.Sort(host.GetUnknown())
	if !changed["kernel"] {
		host.Kernel = r.last.GetKernel()
	}
	if !changed["cpu"] {
		host.Cpu = r.last.GetCpu()
	}
	if !changed["memory"] {
		host.Memory = r.last.GetMemory()
	}
	return host
}

// shareFields is like proto.Merge, but does not copy lists and maps. The kernel's configuration has 10,000 entries.
func shareFields(to, from protoreflect.Message) {
	for field, value := range from.Range {
		if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			shareFields(to.Mutable(field).Message(), value.Message())
		} else {
			to.Set(field, value)
		}
	}
}
