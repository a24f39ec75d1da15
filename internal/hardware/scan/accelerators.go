package scan

import (
	"maps"
	"slices"
	"strings"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/counters"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

const neuronPath = "devices/virtual/neuron_device"

// neuronsIn returns the Inferentia and Trainium devices.
func neuronsIn(devices []*reading) (neurons []*reading) {
	for _, r := range devices {
		if r.kind == gpu && r.vendor == vendorAmazon {
			neurons = append(neurons, r)
		}
	}
	return neurons
}

// startNeurons adds the reads of each Neuron device's counts of uncorrectable errors to the batch.
func (p *pass) startNeurons(b *batch, devices []*reading) {
	var names []string
	class := p.sys.sub(neuronPath)
	if slices.ContainsFunc(neuronsIn(devices), (*reading).isAwake) {
		names = class.listQuietly()
	}
	maps.DeleteFunc(p.neurons, func(name string, _ *slowRead[[]counters.Reading]) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		if p.neurons[name] == nil {
			p.neurons[name] = &slowRead[[]counters.Reading]{}
		}
		f := function{address: name, dir: class.sub(name)}
		p.neurons[name].start(p, b, "ecc", f, memoryInterval, func(dir folder) (readings []counters.Reading) {
			// Driver 2.31 added the first of these folders, and is to drop the second.
			if current := dir.sub("health_status/ecc_counters"); current.has(".") {
				dir = current
			} else {
				dir = dir.sub("stats/hardware")
			}
			for _, counter := range []string{"mem_ecc_uncorrected", "sram_ecc_uncorrected"} {
				readings = append(readings, counters.Reading{
					Counter: "*_ecc_uncorrected", ID: counter, Message: counter + " rose on " + name,
					Value: parseCount(dir.text(counter)), ZeroOnFailure: true,
				})
			}
			return readings
		})
	}
}

// finishNeurons passes those counts to the tracker. The driver does not say which PCI function is which of its devices,
// and does not number them by address. So a fault has an address only on a machine with a single one.
func (p *pass) finishNeurons(devices []*reading) {
	var address string
	if neurons := neuronsIn(devices); len(neurons) == 1 && len(p.neurons) == 1 {
		address = neurons[0].address
	}
	for _, name := range slices.Sorted(maps.Keys(p.neurons)) {
		if readings, ok := p.neurons[name].take(p.sys.sub(neuronPath + "/" + name)); ok {
			p.counters.Observe(counters.Group{Address: address, Name: name}, readings, p.now)
		}
	}
}

// gaudiFaults returns the fault that a Gaudi's status shows, if any. The driver keeps the status in memory.
func (p *pass) gaudiFaults(r *reading) []*nodemusterv1.Fault {
	if r.kind != gpu || r.vendor != vendorHabana {
		return nil
	}
	var code fault.Code
	status := strings.ToLower(p.gaudiFolder(r).text("status"))
	switch status {
	case "disabled", "malfunction", "needs reset":
		code = fault.Malfunction
	case "in reset":
		code = fault.InReset
	default:
		// That includes "in reset after device release", which a healthy device shows after every job.
		return nil
	}
	return []*nodemusterv1.Fault{fault.New(code, 0, r.address, "its driver gives its status as "+status)}
}

// gaudiFolder finds a Gaudi's attributes. Depending on the driver's version, they are in the function's own folder or in
// one that names the function.
func (p *pass) gaudiFolder(r *reading) folder {
	if r.dir.has("status") {
		return r.dir
	}
	for _, place := range []struct{ class, within string }{{"class/habanalabs", ""}, {"class/accel", "/device"}} {
		class := p.sys.sub(place.class)
		for _, name := range class.listQuietly() {
			if dir := class.sub(name + place.within); dir.text("pci_addr") == r.address {
				return dir
			}
		}
	}
	return r.dir
}
