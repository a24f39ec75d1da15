package scan

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/counters"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

const (
	// portInterval is the least time between two readings of an RDMA port's counters, each of which is a firmware
	// command. It is half of the shortest window in fault.Table.
	portInterval = 30 * time.Second
	// memoryInterval is the same for an accelerator's counts of memory errors.
	memoryInterval = time.Minute

	carrierChanges, portDowns = "carrier_changes", "link_downed"
)

// startCounters adds the reads of the counters that are kept in a device to the batch.
func (p *pass) startCounters(b *batch, devices []*reading) {
	for _, r := range devices {
		switch ports := r.device.GetNic().GetRdmaPorts(); {
		case !r.isAwake():
		case len(ports) > 0:
			r.memory.counters.start(p, b, "counters", r.function, portInterval, func(dir folder) []counters.Reading { return readPortCounters(dir, ports) })
		case r.kind == gpu && r.vendor == vendorATI:
			r.memory.counters.start(p, b, "ras", r.function, memoryInterval, readRASCounters)
		default:
			r.memory.counters = slowRead[[]counters.Reading]{}
		}
	}
	p.startNeurons(b, devices)
}

// finishCounters passes every counter to the tracker, including those that the kernel keeps in memory.
func (p *pass) finishCounters(devices []*reading) {
	for _, r := range devices {
		if readings, ok := r.memory.counters.take(r.dir); ok {
			p.counters.Observe(counters.Group{Address: r.address, Name: "device"}, perConfiguration(readings, r.device.GetNic()), p.now)
		}
		if r.kind == nic && r.interfaces != nil && r.interfaces.job.Done() && r.interfaces.value.listing != unlisted {
			p.counters.Observe(counters.Group{Address: r.address, Name: "interfaces"}, perConfiguration(r.interfaces.value.carriers, r.device.GetNic()), p.now)
		}
	}
	p.finishNeurons(devices)
	p.counters.Observe(counters.Group{Name: "edac"}, readEDAC(p.sys.sub("devices/system/edac/mc")), p.now)
	p.countPCIeErrors(devices)
}

// perConfiguration makes an SR-IOV adapter count its link's flaps afresh whenever it gets another count of virtual
// functions or another MTU. Its driver bounces the link for each, so a few edits of a NICPolicy would otherwise pass for
// a failing link. A fault that has already begun still runs its course.
func perConfiguration(readings []counters.Reading, nic *nodemusterv1.Nic) []counters.Reading {
	if nic.GetTotalVfs() == 0 {
		return readings
	}
	configuration := []int32{nic.GetNumVfs()}
	for _, iface := range nic.GetInterfaces() {
		configuration = append(configuration, iface.GetMtu())
	}
	readings = slices.Clone(readings)
	for i, r := range readings {
		if r.Counter == carrierChanges || r.Counter == portDowns {
			readings[i].ID += fmt.Sprint(configuration)
		}
	}
	return readings
}

// readCarrier reads how often an interface's link has come up or gone down. An interface that is created again has
// another index, and so counts afresh.
func readCarrier(dir folder, name string) counters.Reading {
	r := counters.Reading{Counter: carrierChanges, ID: name, Value: parseCount(dir.text(carrierChanges))}
	if r.Value != nil {
		r.ID, r.Message = name+" "+dir.text("ifindex"), name+" keeps going down"
	}
	return r
}

func readPortCounters(dir folder, ports []*nodemusterv1.RdmaPort) (readings []counters.Reading) {
	for _, port := range ports {
		dir := dir.sub(fmt.Sprintf("infiniband/%s/ports/%d/counters", port.GetDevice(), port.GetPort()))
		if !dir.has(".") {
			continue
		}
		name := fmt.Sprintf("%s port %d", port.GetDevice(), port.GetPort())
		for _, row := range fault.Table {
			var message string
			switch {
			case row.Code == fault.RdmaErrors:
				message = row.Counter + " is rising on " + name
			case row.Code == fault.LinkFlapping && row.Counter != carrierChanges:
				message = name + " keeps going down"
			default:
				continue
			}
			readings = append(readings, counters.Reading{
				Counter: row.Counter, ID: name + " " + row.Counter, Message: message, Value: parseCount(dir.text(row.Counter)),
			})
		}
	}
	return readings
}

// readRASCounters reads an AMD GPU's uncorrectable errors, of which each of its blocks has a count.
func readRASCounters(dir folder) (readings []counters.Reading) {
	dir = dir.sub("ras")
	for _, name := range dir.list() {
		if block, ok := strings.CutSuffix(name, "_err_count"); ok {
			readings = append(readings, counters.Reading{
				Counter: "ras/*_err_count", ID: block, Message: "its " + block + " block counted an uncorrectable error",
				Value: parseCount(valueAfter(dir.text(name), "ue:")),
			})
		}
	}
	return readings
}

// readEDAC reads the uncorrectable errors of the host's memory controllers.
func readEDAC(dir folder) (readings []counters.Reading) {
	for _, name := range dir.listQuietly() {
		if strings.HasPrefix(name, "mc") {
			readings = append(readings, counters.Reading{
				Counter: "ue_count", ID: name, Message: "memory controller " + name + " counted an uncorrectable error",
				Value: parseCount(dir.text(name + "/ue_count")),
			})
		}
	}
	return readings
}

// parseCount returns nil for anything but a count, such as "N/A (no PMA)" or a register that read as all ones.
func parseCount(text string) *uint64 {
	if text == "" {
		return nil
	}
	count, err := strconv.ParseUint(text, 10, 64)
	if err != nil || count == math.MaxUint32 || count == math.MaxUint64 {
		return nil
	}
	return &count
}
