package host

import (
	"fmt"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	maxSwaps     = 256 << 10
	maxPageSizes = 32
)

func (f files) numaNodes() (*pb.Host, error) {
	_, nodes, err := f.numberedDevices("node")
	if f.Live {
		err = unlessMissing(err) // A kernel without NUMA has no such folder.
	}
	return &pb.Host{Memory: &pb.Memory{NumaNodes: int32(max(1, len(nodes)))}}, err
}

func (f files) swap() (*pb.Host, error) {
	swaps, err := f.Read("proc/swaps", maxSwaps)
	if f.Live {
		err = unlessMissing(err) // A kernel that cannot swap has no such file.
	}
	// The first line is a heading.
	return &pb.Host{Memory: &pb.Memory{Swap: strings.Contains(strings.TrimSpace(string(swaps)), "\n")}}, err
}

func (f files) nvDevices() (*pb.Host, error) {
	const folder = "sys/bus/nd/devices"
	names, err := f.List(folder, maxDevices)
	memory := &pb.Memory{}
	for _, name := range names {
		devtype, err := f.optionalText(folder + "/" + name + "/devtype")
		if err != nil {
			return nil, err
		}
		mode, _ := f.text(folder + "/" + name + "/mode") // Most types have none.
		memory.Nv = append(memory.Nv, &pb.NvDevice{Name: sysroot.ValidUTF8(name), Devtype: devtype, Mode: mode})
	}
	return &pb.Host{Memory: memory}, unlessMissing(err)
}

func (f files) hugepages() (*pb.Host, error) {
	const folder = "sys/kernel/mm/hugepages"
	names, err := f.List(folder, maxPageSizes)
	pages := map[string]int64{}
	for _, name := range names {
		var kibibytes uint64
		if _, err := fmt.Sscanf(name, "hugepages-%dkB", &kibibytes); err != nil || kibibytes == 0 {
			continue
		}
		total, err := f.number(folder + "/" + name + "/nr_hugepages")
		if err != nil {
			return nil, err
		}
		// Surplus pages are in the total, but come and go with the programs that use them.
		surplus, err := f.number(folder + "/" + name + "/surplus_hugepages")
		if unlessMissing(err) != nil {
			return nil, err
		}
		pages[pageSize(kibibytes)] = max(0, total-surplus)
	}
	return &pb.Host{Memory: &pb.Memory{Hugepages: pages}}, unlessMissing(err)
}

// pageSize writes a size as Kubernetes does in the name of a hugepages- resource.
func pageSize(size uint64) string {
	units := []string{"Ki", "Mi", "Gi", "Ti"}
	for size%1024 == 0 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprint(size, units[0])
}
