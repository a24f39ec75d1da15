package scan

import (
	"slices"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// reading is a device in the course of one scan.
type reading struct {
	function
	kind   kind
	device *nodemusterv1.Device
	memory *memory
	health *result[health]
	// These are set on a NIC, and numVFs only on one that supports SR-IOV.
	interfaces *result[interfaceList]
	rdma       *result[rdmaList]
	numVFs     *result[*int32]
}

// startDevice reads what the kernel remembers of a function, and adds the reads that reach the device to the batch.
func (p *pass) startDevice(b *batch, f function, kind kind) *reading {
	f.physfn = f.dir.link("physfn")
	r := &reading{function: f, kind: kind, device: &nodemusterv1.Device{
		PciAddress: f.address,
		VendorId:   f.vendor,
		DeviceId:   f.device,
		PciClass:   f.class,
		NumaNode:   f.dir.number("numa_node"),
		IommuGroup: parseNumber(f.dir.link("iommu_group")),
		Physfn:     f.physfn,
		PciPath:    f.path(),
	}}
	r.health = submit(b, "health", f, func(dir folder) health { return readHealth(dir, f.physfn != "") })
	if kind == nic {
		p.startNIC(b, r)
	}
	return r
}

// finishDevice fills in a device once its batch has run. It returns false if the function went away meanwhile.
func (p *pass) finishDevice(r *reading) bool {
	driver, err := r.dir.readLink("driver")
	if r.device.Driver = driver; err != nil {
		r.dir.recordError("driver", err)
		r.markUnreadable(machine.FieldDriver)
	}
	p.finishHealth(r)
	switch r.kind {
	case gpu:
		r.device.Kind = &nodemusterv1.Device_Gpu{Gpu: &nodemusterv1.Gpu{}}
	case nvswitch:
		r.device.Kind = &nodemusterv1.Device_Nvswitch{Nvswitch: &nodemusterv1.Nvswitch{}}
	default:
		p.finishNIC(r)
	}
	return r.dir.stillExists()
}

func (p *pass) finishHealth(r *reading) {
	found, whole := r.health.collect(r.dir)
	switch previous := p.previous[r.address]; {
	case !r.health.job.Done():
		r.markUnreadable(machine.FieldResponding, machine.FieldLink)
	case !found.asleep:
		r.device.Responding, r.device.Link = found.responding, found.link.report(r.function)
		if !whole && found.responding == nil {
			r.markUnreadable(machine.FieldResponding)
		}
	case r.model == modelOf(previous):
		// A device that goes to sleep has not changed, so it keeps the values from the previous scan.
		r.device.Responding, r.device.Link = previous.Responding, previous.Link
	}
}

// markUnknown lists fields as unknown.
func (r *reading) markUnknown(fields ...string) {
	r.device.Unknown = slices.Compact(slices.Sorted(slices.Values(append(r.device.Unknown, fields...))))
}

// markUnreadable lists fields as unknown because a read failed, which makes the scan incomplete.
func (r *reading) markUnreadable(fields ...string) {
	r.markUnknown(fields...)
	r.dir.errs.incomplete = true
}

func isDead(device *nodemusterv1.Device) bool {
	return device.Responding != nil && !device.GetResponding()
}

func modelOf(device *nodemusterv1.Device) model {
	return model{device.GetVendorId(), device.GetDeviceId()}
}
