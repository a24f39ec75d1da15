package hardware

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// emptyText matches a JSON field whose value is the empty string, unless it is the first of several in its object. It
// cannot match inside a string, where quotes are escaped, and the keys of labels have a slash.
var emptyText = regexp.MustCompile(`,\s*"\w+":\s*""|(\{)\s*"\w+":\s*""\s*(\})`)

// printInventory prints an inventory. JSON and YAML spell out what is false or
// an empty list, and leave out what is unknown. In the host they leave out both, since an unknown fact would read as false.
func printInventory(w io.Writer, format *output.Format, inventory *pb.Inventory) error {
	encoded, err := encodeInventory(inventory)
	if err != nil {
		return err
	}
	return format.Print(w, encoded, func(screen *output.Screen) { drawInventory(screen, *format, inventory) })
}

func encodeInventory(inventory *pb.Inventory) (json.RawMessage, error) {
	rest := proto.CloneOf(inventory)
	rest.Host = nil
	encoded, err := output.Encode(rest)
	if encoded = emptyText.ReplaceAll(encoded, []byte("$1$2")); err != nil || inventory.GetHost() == nil {
		return encoded, err
	}
	host, err := protojson.Marshal(inventory.GetHost())
	return fmt.Appendf(nil, `%s,"host":%s}`, bytes.TrimSuffix(encoded, []byte("}")), host), err
}

func drawInventory(screen *output.Screen, format output.Format, inventory *pb.Inventory) {
	var versions, interfaces, ports [][]output.Cell
	for _, device := range inventory.GetDevices() {
		if driver, firmware, uuid := device.GetDriverVersion(), device.GetFirmwareVersion(), device.GetGpu().GetUuid(); driver+firmware+uuid != "" {
			versions = append(versions, output.Cells(device.GetPciAddress(), driver, firmware, uuid))
		}
		for _, iface := range device.GetNic().GetInterfaces() {
			interfaces = append(interfaces, append(
				output.Cells(iface.GetName(), device.GetPciAddress()),
				stateCell(iface.GetState(), iface.GetState() == "up"),
				output.Cell{Text: formatKnown("%d Mb/s", iface.SpeedMbps)},
				output.Cell{Text: formatKnown("%d", iface.Mtu)},
				output.Cell{Text: iface.GetBond()},
				output.Cell{Text: strings.Join(iface.GetAddresses(), ",")},
				output.Cell{Text: iface.GetMac()},
			))
		}
		for _, port := range device.GetNic().GetRdmaPorts() {
			ports = append(ports, append(
				output.Cells(portName(port), device.GetPciAddress()),
				stateCell(port.GetState(), port.GetActive()),
				output.Cell{Text: formatKnown("%g Gb/s", port.RateGbps)},
				output.Cell{Text: port.GetLinkLayer()},
			))
		}
	}
	if len(inventory.GetDevices()) == 0 {
		screen.Linef(output.Plain, "No GPUs or NICs found.")
	}
	output.NewRows(&output.ListFlags{Format: format}, deviceColumns).Draw(screen, rowsOf(nil, inventory))
	section(screen, []string{"INTERFACE", "ADDRESS", "STATE", "SPEED", "MTU", "BOND", "IP", "MAC"}, interfaces)
	section(screen, []string{"RDMA PORT", "ADDRESS", "STATE", "RATE", "LINK LAYER"}, ports)
	section(screen, []string{"ADDRESS", "DRIVER VERSION", "FIRMWARE", "UUID"}, versions)
	drawHost(screen, inventory.GetHost())
	drawFeatureFiles(screen, inventory)
	drawFaults(screen, inventory)
	drawUnreadable(screen, inventory)
}

// describeLink gives a link's highest speed and its present width, and its greatest width if that is another.
func describeLink(link *pb.PcieLink) string {
	width := formatKnown(" x%d", cmp.Or(link.Width, link.MaxWidth))
	if link.Width != nil && link.GetWidth() != link.GetMaxWidth() {
		width += formatKnown(" of x%d", link.MaxWidth)
	}
	return strings.TrimSpace(formatKnown("%g GT/s", link.MaxSpeedGts) + width)
}

func kindOf(device *pb.Device) string {
	switch {
	case device.GetGpu() != nil:
		return "gpu"
	case device.GetNic() != nil:
		return "nic"
	case device.GetNvswitch() != nil:
		return "nvswitch"
	default:
		return ""
	}
}

func notesOn(device *pb.Device) output.Cell {
	var notes []string
	style := output.Plain
	if device.Responding != nil && !device.GetResponding() {
		notes, style = append(notes, "NOT RESPONDING"), output.Bad
	}
	nic := device.GetNic()
	if nic.GetHandedOver() {
		notes = append(notes, "handed over")
	}
	if nic.GetPrimary() {
		notes = append(notes, "primary")
	}
	if nic.GetTotalVfs() > 0 {
		notes = append(notes, fmt.Sprintf("%s/%d VFs", cmp.Or(formatKnown("%d", nic.NumVfs), "?"), nic.GetTotalVfs()))
	}
	if device.GetPhysfn() != "" {
		notes = append(notes, "VF of "+device.GetPhysfn())
	}
	return output.Cell{Text: strings.Join(notes, ", "), Style: style}
}

func section(screen *output.Screen, header []string, rows [][]output.Cell) {
	if len(rows) > 0 {
		screen.Break()
		screen.Table(header, rows)
	}
}

func stateCell(state string, up bool) output.Cell {
	if up {
		return output.Cell{Text: state, Style: output.Good}
	}
	return output.Cell{Text: state, Style: output.Warning}
}

// formatKnown formats an optional value, or returns "" if it is not set.
func formatKnown[T int32 | float64 | bool](format string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}
