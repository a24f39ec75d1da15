package hardware

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// deviceRow is a device in a list that has one row for each.
type deviceRow struct {
	*pb.Device

	// node is nil for a device of this machine.
	node *rowNode
}

// rowNode is the little that a row needs of its node, so that the rest of a large listing can be freed.
type rowNode struct {
	name   string
	labels map[string]string
	// unknown says why the planner does not rely on the report, if it does not.
	unknown string
}

type column = output.Column[deviceRow]

var text = output.Text[deviceRow]

func rowsOf(node *rowNode, inventory *pb.Inventory) (rows []deviceRow) {
	for _, device := range inventory.GetDevices() {
		rows = append(rows, deviceRow{device, node})
	}
	return rows
}

// deviceColumns has a table's few columns, and CSV's many. Where a NIC has several interfaces or ports, their values
// are separated by spaces, in the same order in each column.
var deviceColumns = []column{
	{Header: "ADDRESS", Field: "pci_address", Cell: text(deviceRow.GetPciAddress)},
	{Header: "KIND", Field: "kind", Cell: text(func(r deviceRow) string { return kindOf(r.Device) })},
	{Header: "ID", Cell: text(func(r deviceRow) string { return machine.Model(r.Device) })},
	{Field: "vendor_id", Cell: text(deviceRow.GetVendorId)},
	{Field: "device_id", Cell: text(deviceRow.GetDeviceId)},
	{Field: "vendor_name", Cell: text(deviceRow.GetVendorName)},
	{Field: "product_name", Cell: text(deviceRow.GetProductName)},
	{Header: "DRIVER", Field: "driver", Cell: text(deviceRow.GetDriver)},
	{Header: "NUMA", Field: "numa_node", Cell: text(func(r deviceRow) string { return formatKnown("%d", r.NumaNode) })},
	{Header: "PCIE", Cell: text(func(r deviceRow) string { return describeLink(linkOf(r)) })},
	{Header: "DRIVER VERSION", Field: "driver_version", Wide: true, Cell: text(deviceRow.GetDriverVersion)},
	{Header: "FIRMWARE", Field: "firmware_version", Wide: true, Cell: text(deviceRow.GetFirmwareVersion)},
	{Field: "uuid", Cell: text(func(r deviceRow) string { return r.GetGpu().GetUuid() })},
	{Field: "pcie_max_speed_gts", Cell: text(func(r deviceRow) string { return formatKnown("%g", linkOf(r).MaxSpeedGts) })},
	{Field: "pcie_width", Cell: text(func(r deviceRow) string { return formatKnown("%d", linkOf(r).Width) })},
	{Field: "pcie_max_width", Cell: text(func(r deviceRow) string { return formatKnown("%d", linkOf(r).MaxWidth) })},
	{Field: "responding", Cell: text(func(r deviceRow) string { return formatKnown("%t", r.Responding) })},
	{Field: "physfn", Cell: text(deviceRow.GetPhysfn)},
	{Header: "INTERFACES", Field: "interfaces", Wide: true, Cell: eachInterface((*pb.Interface).GetName)},
	{Field: "macs", Cell: eachInterface((*pb.Interface).GetMac)},
	{Field: "link_states", Cell: eachInterface((*pb.Interface).GetState)},
	{Field: "speeds_mbps", Cell: eachInterface(func(i *pb.Interface) string { return formatKnown("%d", i.SpeedMbps) })},
	{Field: "rdma_ports", Cell: eachPort(portName)},
	{Field: "rdma_states", Cell: eachPort((*pb.RdmaPort).GetState)},
	{Field: "rdma_rates_gbps", Cell: eachPort(func(p *pb.RdmaPort) string { return formatKnown("%g", p.RateGbps) })},
	{Field: "faults", Cell: text(func(r deviceRow) string {
		return strings.Join(output.Each(r.GetFaults(), func(f *pb.Fault) string { return fault.KeyOf(f).Name() }), ",")
	})},
	{Header: "NOTES", Field: "notes", Cell: func(r deviceRow) output.Cell { return notesOn(r.Device) }},
	{Header: "NAME", Cell: text(func(r deviceRow) string { return cmp.Or(r.GetProductName(), r.GetVendorName()) })},
}

// fleetColumns are deviceColumns, with what is known of each device's node around them.
func fleetColumns(flags *output.ListFlags) []column {
	return slices.Concat(
		[]column{{Header: "NODE", Field: "node", Cell: text(func(r deviceRow) string { return r.node.name })}},
		deviceColumns,
		[]column{{Field: "unknown", Cell: text(func(r deviceRow) string { return r.node.unknown })}},
		output.LabelColumns(flags, func(r deviceRow) map[string]string { return r.node.labels }))
}

var noLink = &pb.PcieLink{}

func linkOf(r deviceRow) *pb.PcieLink { return cmp.Or(r.GetLink(), noLink) }

func portName(port *pb.RdmaPort) string { return fmt.Sprint(port.GetDevice(), "/", port.GetPort()) }

func eachInterface(value func(*pb.Interface) string) func(deviceRow) output.Cell {
	return text(func(r deviceRow) string { return spaced(output.Each(r.GetNic().GetInterfaces(), value)) })
}

func eachPort(value func(*pb.RdmaPort) string) func(deviceRow) output.Cell {
	return text(func(r deviceRow) string { return spaced(output.Each(r.GetNic().GetRdmaPorts(), value)) })
}

// spaced joins values. Among several, a question mark keeps the place of one that is not known.
func spaced(values []string) string {
	if len(values) > 1 {
		values = output.Each(values, func(value string) string { return cmp.Or(value, "?") })
	}
	return strings.Join(values, " ")
}
