package hardware

import (
	"cmp"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

var severityStyles = map[fault.Severity]output.Style{fault.Fatal: output.Bad, fault.Degraded: output.Warning}

func drawFaults(screen *output.Screen, inventory *pb.Inventory) {
	var rows [][]output.Cell
	for _, f := range inventory.GetFaults() {
		var until string
		if f.GetUntil() != nil {
			until = f.GetUntil().AsTime().Format(time.RFC3339)
		}
		rows = append(rows, []output.Cell{
			{Text: fault.KeyOf(f).Name()},
			{Text: f.GetSeverity(), Style: severityStyles[fault.Severity(f.GetSeverity())]},
			{Text: cmp.Or(f.GetPciAddress(), "host")},
			{Text: until},
			{Text: f.GetMessage()},
		})
	}
	section(screen, []string{"FAULT", "SEVERITY", "ADDRESS", "UNTIL", "MESSAGE"}, rows)
}

// drawUnreadable lists what the scan could not see, and why.
func drawUnreadable(screen *output.Screen, inventory *pb.Inventory) {
	var unknown, unreadable [][]output.Cell
	for _, device := range inventory.GetDevices() {
		if fields := device.GetUnknown(); len(fields) > 0 {
			unknown = append(unknown, output.Cells(device.GetPciAddress(), strings.Join(fields, ", ")))
		}
	}
	for _, entry := range inventory.GetUnreadable() {
		unreadable = append(unreadable, output.Cells(entry.GetSubject(), entry.GetError()))
	}
	section(screen, []string{"ADDRESS", "UNKNOWN"}, unknown)
	section(screen, []string{"UNREADABLE", "ERROR"}, unreadable)
	if inventory.GetComplete() {
		return
	}
	screen.Break()
	if len(inventory.GetPci()) == 0 {
		screen.Linef(output.Warning, "The scan is incomplete: devices may be missing.")
	} else {
		screen.Linef(output.Warning, "The scan is incomplete: what is listed as unknown or unreadable is in doubt.")
	}
}
