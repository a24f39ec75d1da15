package probe

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

const (
	// maxLoggedChanges is how many lines one new inventory may add to the probe's log. The rest are counted.
	maxLoggedChanges = 32
	// maxLoggedValue is the longest value in such a line, in characters.
	maxLoggedValue = 256
)

// changeLog writes a limited number of lines to the probe's log.
type changeLog struct{ count int }

// add logs a message, with keys and values in turn. It leaves out the empty values.
func (c *changeLog) add(level slog.Level, message string, pairs ...string) {
	if c.count++; c.count > maxLoggedChanges {
		return
	}
	var attributes []slog.Attr
	for i := 0; i < len(pairs); i += 2 {
		if value := pairs[i+1]; value != "" {
			attributes = append(attributes, slog.String(pairs[i], fmt.Sprintf("%.*s", maxLoggedValue, value)))
		}
	}
	slog.LogAttrs(context.Background(), level, message, attributes...)
}

// logChanges logs how an inventory differs from the one before, which is nil for the first. What matters most comes
// first, so that it is within the limit.
func logChanges(before, after *nodemusterv1.Inventory) {
	if before == nil || before.GetComplete() != after.GetComplete() {
		slog.Info("new inventory", "devices", len(after.GetDevices()), "complete", after.GetComplete())
	}
	var log changeLog
	log.kernelLog(before.GetKernelLog(), after.GetKernelLog())
	log.faults(before.GetFaults(), after.GetFaults())
	log.readErrors(before.GetUnreadable(), after.GetUnreadable())
	if before != nil {
		log.devices(before.GetDevices(), after.GetDevices())
	}
	log.featureFiles(before, after)
	log.host(before.GetHost(), after.GetHost())
	if log.count > maxLoggedChanges {
		slog.Info("more changed than is logged", "omitted", log.count-maxLoggedChanges)
	}
}

func (c *changeLog) kernelLog(before, after *nodemusterv1.KernelLog) {
	switch {
	case after == nil, before != nil && before.GetError() == after.GetError():
	case after.GetError() != "":
		c.add(slog.LevelWarn, "cannot read the kernel's log; will keep trying", "error", after.GetError())
	default:
		c.add(slog.LevelInfo, "following the kernel's log")
	}
}

func (c *changeLog) faults(before, after []*nodemusterv1.Fault) {
	log := func(level slog.Level, message string, f *nodemusterv1.Fault) {
		c.add(level, message, "fault", fault.KeyOf(f).Name(), "severity", f.GetSeverity(), "device", f.GetPciAddress(), "message", f.GetMessage())
	}
	earlier := map[fault.Key]*nodemusterv1.Fault{}
	for _, f := range before {
		earlier[fault.KeyOf(f)] = f
	}
	for _, f := range after {
		if earlier[fault.KeyOf(f)].GetSeverity() != f.GetSeverity() {
			level := slog.LevelInfo
			if fault.IsSerious(f) {
				level = slog.LevelWarn
			}
			log(level, "a fault began", f)
		}
		delete(earlier, fault.KeyOf(f))
	}
	for _, f := range before {
		if earlier[fault.KeyOf(f)] != nil {
			log(slog.LevelInfo, "a fault ended", f)
		}
	}
}

// readErrors logs each error when it first appears, and not again while it lasts.
func (c *changeLog) readErrors(before, after []*nodemusterv1.ReadError) {
	type key struct{ subject, message string }
	known := map[key]bool{}
	for _, e := range before {
		known[key{e.GetSubject(), e.GetError()}] = true
	}
	for _, e := range after {
		if !known[key{e.GetSubject(), e.GetError()}] {
			c.add(slog.LevelWarn, "cannot read hardware", "subject", e.GetSubject(), "error", e.GetError())
		}
	}
}

func (c *changeLog) devices(before, after []*nodemusterv1.Device) {
	log := func(message string, d *nodemusterv1.Device) {
		c.add(slog.LevelInfo, message, "device", d.GetPciAddress(), "model", cmp.Or(d.GetProductName(), d.GetVendorId()+":"+d.GetDeviceId()), "driver", d.GetDriver())
	}
	earlier, remaining := map[string]*nodemusterv1.Device{}, map[string]bool{}
	for _, device := range after {
		remaining[device.GetPciAddress()] = true
	}
	for _, device := range before {
		if earlier[device.GetPciAddress()] = device; !remaining[device.GetPciAddress()] {
			log("a device went", device)
		}
	}
	for _, device := range after {
		if was := earlier[device.GetPciAddress()]; was == nil {
			log("a device came", device)
		} else {
			c.fields(was, device)
		}
	}
}
