package hardware

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

const (
	labelWidth  = len("0000:00:00.0 +63")
	columnWidth = len("GPU15") + output.Gap
)

type topologyJSON struct {
	Complete bool      `json:"complete"`
	GPUs     []gpuJSON `json:"gpus"`
}

type gpuJSON struct {
	PCIAddress  string            `json:"pciAddress"`
	NearestNICs []string          `json:"nearestNics"`
	Distances   map[string]string `json:"distances"` // by the NIC's PCI address
}

// nicGroup is a set of NICs that have the same distance to each GPU, and so share a row.
type nicGroup struct {
	nics      []*pb.Device
	distances []topology.Distance // by GPU
}

// printTopology prints each GPU's distance to each NIC. It leaves out virtual functions, whose distances are those of
// their physical function.
func printTopology(w io.Writer, format *output.Format, inventory *pb.Inventory) error {
	var gpus, nics []*pb.Device
	for _, device := range inventory.GetDevices() {
		switch {
		case device.GetPhysfn() != "":
		case device.GetGpu() != nil:
			gpus = append(gpus, device)
		case device.GetNic() != nil:
			nics = append(nics, device)
		}
	}
	value := topologyJSON{Complete: inventory.GetComplete(), GPUs: []gpuJSON{}}
	for _, gpu := range gpus {
		entry := gpuJSON{PCIAddress: gpu.GetPciAddress(), NearestNICs: []string{}, Distances: map[string]string{}}
		for _, nic := range nics {
			entry.Distances[nic.GetPciAddress()] = topology.Between(gpu, nic).String()
		}
		for _, nic := range topology.Nearest(gpu, nics) {
			entry.NearestNICs = append(entry.NearestNICs, nic.GetPciAddress())
		}
		value.GPUs = append(value.GPUs, entry)
	}
	return format.Print(w, value, func(screen *output.Screen) {
		if len(gpus) == 0 || len(nics) == 0 {
			screen.Linef(output.Plain, "No distances to show. GPUs: %d, NICs: %d.", len(gpus), len(nics))
		} else {
			groups := groupNICs(gpus, nics)
			drawMatrix(screen, len(gpus), groups)
			drawLegend(screen, gpus, groups)
		}
		drawUnreadable(screen, inventory)
	})
}

func groupNICs(gpus, nics []*pb.Device) (groups []*nicGroup) {
	distancesTo := func(nic *pb.Device) (distances []topology.Distance) {
		for _, gpu := range gpus {
			distances = append(distances, topology.Between(gpu, nic))
		}
		return distances
	}
	for _, alike := range output.GroupBy(nics, func(nic *pb.Device) string { return fmt.Sprint(distancesTo(nic)) }) {
		groups = append(groups, &nicGroup{nics: alike, distances: distancesTo(alike[0])})
	}
	return groups
}

func (g *nicGroup) label() string {
	if len(g.nics) == 1 {
		return g.nics[0].GetPciAddress()
	}
	return fmt.Sprintf("%s +%d", g.nics[0].GetPciAddress(), len(g.nics)-1)
}

// drawMatrix draws a column for each GPU. If they do not fit the terminal's width, it draws several tables.
func drawMatrix(screen *output.Screen, gpus int, groups []*nicGroup) {
	perBlock := max(1, (screen.Width-labelWidth)/columnWidth)
	for first := 0; first < gpus; first += perBlock {
		end := min(first+perBlock, gpus)
		header := []string{"NIC"}
		for i := first; i < end; i++ {
			header = append(header, gpuLabel(i))
		}
		var rows [][]output.Cell
		for _, group := range groups {
			row := output.Cells(group.label())
			for _, distance := range group.distances[first:end] {
				row = append(row, distanceCell(distance))
			}
			rows = append(rows, row)
		}
		section(screen, header, rows)
	}
}

func distanceCell(distance topology.Distance) output.Cell {
	switch distance {
	case topology.Unknown:
		return output.Cell{Text: "?", Style: output.Faint}
	case topology.PIX, topology.PXB:
		return output.Cell{Text: distance.String(), Style: output.Good}
	case topology.SYS:
		return output.Cell{Text: distance.String(), Style: output.Faint}
	default:
		return output.Cell{Text: distance.String()}
	}
}

func drawLegend(screen *output.Screen, gpus []*pb.Device, groups []*nicGroup) {
	var rows [][]output.Cell
	for i, gpu := range gpus {
		rows = append(rows, append(output.Cells(gpuLabel(i), gpu.GetPciAddress(), formatKnown("%d", gpu.NumaNode)), notesOn(gpu), output.Cell{Text: gpu.GetProductName()}))
	}
	section(screen, []string{"GPU", "ADDRESS", "NUMA", "NOTES", "NAME"}, rows)

	rows = nil
	for _, group := range groups {
		names, widest := make([]string, len(group.nics)), 0
		for i, nic := range group.nics {
			names[i] = nicName(nic)
			widest = max(widest, len(names[i])+len(" "))
		}
		label := group.label()
		for line := range slices.Chunk(names, max(1, (screen.Width-labelWidth-output.Gap)/widest)) {
			rows = append(rows, output.Cells(label, strings.Join(line, " ")))
			label = " "
		}
	}
	section(screen, []string{"NIC", "STANDS FOR"}, rows)

	screen.Break()
	screen.Linef(output.Faint, "PIX: one PCIe switch at most   PXB: several switches   PHB: one host bridge")
	screen.Linef(output.Faint, "NODE: within a NUMA node       SYS: across NUMA nodes  ?: unknown")
}

func gpuLabel(i int) string { return fmt.Sprint("GPU", i) }

// nicName returns the name that an operator most likely knows a NIC by.
func nicName(device *pb.Device) string {
	switch nic := device.GetNic(); {
	case len(nic.GetRdmaDevices()) > 0:
		return nic.GetRdmaDevices()[0]
	case len(nic.GetInterfaces()) > 0:
		return nic.GetInterfaces()[0].GetName()
	default:
		return device.GetPciAddress()
	}
}
