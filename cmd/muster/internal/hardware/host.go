package hardware

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// drawHost shows a line for each part of the host of which something is known. JSON has the rest.
func drawHost(screen *output.Screen, host *pb.Host) {
	release, kernel, cpu, memory := host.GetOsRelease(), host.GetKernel(), host.GetCpu(), host.GetMemory()
	var rows [][]output.Cell
	add := func(name string, details ...string) {
		if details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" }); len(details) > 0 {
			rows = append(rows, output.Cells(name, strings.Join(details, ", ")))
		}
	}
	add("Machine", strings.TrimSpace(host.GetDmi()["sys_vendor"]+" "+host.GetDmi()["product_name"]))
	add("OS", cmp.Or(release["PRETTY_NAME"], strings.TrimSpace(release["ID"]+" "+release["VERSION_ID"])))
	add("Kernel", kernel.GetRelease(), countOf(len(kernel.GetModules()), "module"), noteIf(kernel.GetSelinux(), "SELinux enforcing"))
	add("CPU", cmp.Or(cpu.GetModelName(), cpu.GetVendorId()), countOf(int(cpu.GetSockets()), "socket"), noteIf(cpu.GetMultithreading(), "multithreading"))
	add("Memory", countOf(int(memory.GetNumaNodes()), "NUMA node"), noteIf(memory.GetSwap(), "swap"), noteIf(len(memory.GetNv()) > 0, "NVDIMM"))
	add("Attached", countOf(len(host.GetDisks()), "disk"), countOf(len(host.GetUsb()), "USB device"))
	if unknown := host.GetUnknown(); len(unknown) > 0 {
		rows = append(rows, []output.Cell{{Text: "Unknown"}, {Text: strings.Join(unknown, ", "), Style: output.Warning}})
	}
	section(screen, []string{"HOST", "DETAILS"}, rows)
}

func drawFeatureFiles(screen *output.Screen, inventory *pb.Inventory) {
	var rows [][]output.Cell
	for _, file := range inventory.GetFeatureFiles() {
		problem := cmp.Or(file.GetError(), noteIf(file.GetExpired(), "some labels have expired"))
		rows = append(rows, append(output.Cells(file.GetName(), fmt.Sprint(len(file.GetLabels()))), output.Cell{Text: problem, Style: output.Warning}))
	}
	section(screen, []string{"FEATURE FILE", "LABELS", "PROBLEM"}, rows)
	if err := inventory.GetFeatureFilesError(); err != "" {
		screen.Break()
		screen.Linef(output.Warning, "The feature files are unknown: %s", err)
	}
}

// countOf returns "" for none.
func countOf(n int, noun string) string { return noteIf(n > 0, output.Count(n, noun)) }

func noteIf(condition bool, note string) string {
	if condition {
		return note
	}
	return ""
}
