package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	cpuinfoFile = "proc/cpuinfo"
	// maxProcessor is more than one processor's part of cpuinfo. The whole file can have megabytes.
	maxProcessor = 16 << 10
	maxFlags     = 1024
)

// vendors has NFD's names for the vendor_id of an x86 processor, and for the implementer of an Arm one.
var vendors = map[string]string{
	"GenuineIntel": "Intel", "AuthenticAMD": "AMD", "HygonGenuine": "Hygon", "CentaurHauls": "VIA",
	"0x41": "ARM", "0x42": "Broadcom", "0x43": "Cavium", "0x46": "Fujitsu", "0x4e": "NVIDIA", "0x50": "AMCC",
	"0x51": "Qualcomm", "0x56": "Marvell", "0x69": "Intel", "0xc0": "Ampere",
}

// processor is the lines of cpuinfo about one processor, by their names.
type processor map[string]string

func (f files) firstProcessor() (processor, error) {
	content, err := f.ReadStart(cpuinfoFile, maxProcessor)
	p := processor{}
	for line := range strings.Lines(sysroot.ValidUTF8(string(content))) {
		name, value, ok := strings.Cut(line, ":")
		if !ok && len(p) > 0 {
			break
		}
		if ok {
			p[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return p, err
}

func (f files) cpuModel() (*pb.Host, error) {
	p, err := f.firstProcessor()
	if err != nil {
		return nil, err
	}
	number := func(name string) int32 {
		n, parseErr := strconv.ParseInt(p[name], 0, 24)
		if parseErr != nil {
			err = cmp.Or(err, fmt.Errorf("it gives no number for %q", name))
		}
		return int32(n)
	}
	vendor := cmp.Or(p["vendor_id"], p["CPU implementer"])
	cpu := &pb.Cpu{
		VendorId: cmp.Or(vendors[vendor], "VendorUnknown"), ModelName: p["model name"],
		Flags: sortedSet(strings.Fields(cmp.Or(p["flags"], p["Features"]))),
	}
	switch {
	case len(p) == 0:
		err = errors.New("it lists no processor")
	case vendor == "":
		err = fs.ErrNotExist // Other architectures describe themselves in other ways.
	case p["vendor_id"] != "":
		cpu.Family, cpu.Model = number("cpu family"), number("model")
	default:
		// These are slices of the MIDR register. Its architecture field is 0xf on every 64-bit processor.
		cpu.Family, cpu.Model = number("CPU variant")<<4|0xf, number("CPU part")<<4|number("CPU revision")
	}
	return &pb.Host{Cpu: cpu}, sysroot.Error(cpuinfoFile, cmp.Or(err, checkCount(len(cpu.GetFlags()), maxFlags, "flags")))
}

func (f files) cpuTopology() (*pb.Host, error) {
	folder, cpus, err := f.numberedDevices("cpu")
	if err != nil {
		return nil, err
	}
	cpu, sockets := &pb.Cpu{}, map[string]bool{}
	for _, name := range cpus {
		siblings, err := f.text(folder + "/" + name + "/topology/thread_siblings_list")
		if isMissing(err) {
			continue // It is offline.
		}
		socket, socketErr := f.optionalText(folder + "/" + name + "/topology/physical_package_id")
		if err := cmp.Or(err, socketErr); err != nil {
			return nil, err
		}
		sockets[socket] = true
		cpu.Multithreading = cpu.GetMultithreading() || strings.ContainsAny(siblings, ",-")
	}
	if cpu.Sockets = int32(len(sockets)); cpu.GetSockets() == 0 {
		return nil, sysroot.Error(folder, fs.ErrNotExist)
	}
	return &pb.Host{Cpu: cpu}, nil
}

// numberedDevices lists the cpuN or nodeN. A running kernel shows them in two folders, and a copy may have only one.
func (f files) numberedDevices(kind string) (folder string, names []string, err error) {
	for _, folder = range []string{"sys/bus/" + kind + "/devices", "sys/devices/system/" + kind} {
		if names, err = f.optionalList(folder); err != nil {
			return "", nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == kind || strings.TrimRight(name, "0123456789") != kind })
		if len(names) > 0 {
			return folder, names, nil
		}
	}
	return "", nil, sysroot.Error(folder, fs.ErrNotExist)
}
