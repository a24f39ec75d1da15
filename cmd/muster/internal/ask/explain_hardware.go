package ask

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

func (e explanation) drawHardware() {
	node, hardware := e.GetNode(), e.GetNode().GetHardware()
	if hardware == nil {
		e.section("Hardware")
	} else {
		e.section("Hardware, reported " + duration.HumanDuration(node.GetInventoryAge().AsDuration()) + " ago")
		parts := []string{output.Count(hardware.GetGpus(), "GPU"), output.Count(hardware.GetNics(), "NIC")}
		if hardware.GetGpus() > 0 {
			parts[0] += " (" + hardware.GetGpuModel() + ")"
		}
		if hardware.GetRdmaPorts() > 0 {
			parts = append(parts, fmt.Sprintf("%d of %s active", hardware.GetActiveRdmaPorts(), output.Count(hardware.GetRdmaPorts(), "RDMA port")))
		}
		e.Linef(output.Plain, "  %s", strings.Join(parts, ", "))
	}
	if node.GetUnknown() != "" {
		e.Linef(output.Warning, "  unknown: %s, so whatever depends on hardware stays as it is", node.GetUnknown())
	}
	for _, device := range node.GetMissing() {
		what := "is not responding"
		if hasVanished(device) {
			what = "has gone from the bus"
		}
		e.Linef(output.Bad, "  missing: %s (%s) %s", cmp.Or(device.GetPciAddress(), "a device"), cmp.Or(device.GetProductName(), machine.Model(device)), what)
	}
	e.drawUnseen()
	e.drawFaults()
}

func hasVanished(missing *pb.Device) bool { return missing.Responding == nil }

func (e explanation) drawUnseen() {
	inventory := e.GetNode().GetInventory()
	for _, address := range e.GetNode().GetUnreadableDevices() {
		why := "the probe does not say why"
		if i := slices.IndexFunc(inventory.GetUnreadable(), func(failure *pb.ReadError) bool { return failure.GetSubject() == address }); i >= 0 {
			why = inventory.GetUnreadable()[i].GetError()
		}
		e.Linef(output.Warning, "  unreadable: %s (%s), so whatever depends on it stays as it is", address, why)
	}
	for _, device := range inventory.GetDevices() {
		if device.GetNic().GetHandedOver() && device.GetPhysfn() == "" {
			e.Linef(output.Plain, "  handed over: a pod or a userspace driver uses %s", device.GetPciAddress())
		}
	}
}

func (e explanation) drawFaults() {
	for _, f := range e.GetNode().GetFaults() {
		e.Linef(severityStyle(f), "  fault (%s): %s", f.GetSeverity(), fault.Describe(f))
	}
	switch inventory := e.GetNode().GetInventory(); {
	case inventory == nil:
	case inventory.GetKernelLog() == nil:
		e.Linef(output.Faint, "  The kernel log is not being read, so faults such as an Xid are not seen. The chart's probe.kernelLog turns that on.")
	case inventory.GetKernelLog().GetError() != "":
		e.Linef(output.Warning, "  The kernel log is not being read: %s", inventory.GetKernelLog().GetError())
	}
}

func severityStyle(f *pb.Fault) output.Style {
	switch fault.Severity(f.GetSeverity()) {
	case fault.Fatal:
		return output.Bad
	case fault.Degraded:
		return output.Warning
	default:
		return output.Plain
	}
}

// drawHistory lists the closings that still last, and then those that have ended.
func (e explanation) drawHistory() {
	var rows [][]output.Cell
	add := func(rule string, since time.Time, length, reason string) {
		rows = append(rows, output.Cells("  "+since.UTC().Format(time.RFC3339), rule, length, reason))
	}
	for _, gate := range e.GetVerdicts() {
		if since := gate.GetClosedSince(); since != nil {
			add(gate.GetRule(), since.AsTime(), "still closed", gate.GetClosedBecause())
		}
	}
	for _, closing := range e.GetNode().GetHistory() {
		length := max(0, closing.GetUntil().AsTime().Sub(closing.GetSince().AsTime()))
		add(closing.GetRule(), closing.GetSince().AsTime(), "closed for "+duration.HumanDuration(length), closing.GetReason())
	}
	if e.section("History"); len(rows) == 0 {
		e.Linef(output.Plain, "  No closing is on record.")
	}
	e.Table(nil, rows)
}
