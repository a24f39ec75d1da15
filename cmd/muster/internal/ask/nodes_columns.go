package ask

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// states has the words of the STATE column, the most serious first.
var states = []struct {
	name    string
	style   output.Style
	applies func(*pb.NodeState) bool
}{
	{"gated", output.Bad, (*pb.NodeState).GetGated},
	{"held", output.Bad, func(n *pb.NodeState) bool { return n.GetHeld() || len(n.GetRemovalsHeld()) > 0 }},
	{"damaged", output.Bad, func(n *pb.NodeState) bool { return n.GetRecordError() != "" }},
	{"failing", output.Bad, func(n *pb.NodeState) bool { return n.GetLastError() != "" || len(n.GetFailingRules()) > 0 }},
	{"NotReady", output.Bad, (*pb.NodeState).GetNotReady},
	{"shortfall", output.Warning, func(n *pb.NodeState) bool { return len(n.GetShortfalls()) > 0 }},
	{"unknown", output.Warning, func(n *pb.NodeState) bool { return n.GetUnknown() != "" || len(n.GetUnreadableDevices()) > 0 }},
	{"disrupted", output.Warning, func(n *pb.NodeState) bool { return n.GetDisruption() != "" }},
	{"cordoned", output.Warning, func(n *pb.NodeState) bool { return n.GetKubernetes().GetUnschedulable() }},
	// A watch gives only the name of a node that has gone.
	{"removed", output.Faint, func(n *pb.NodeState) bool { return n.GetKubernetes() == nil }},
}

// nodeColumns are those of `muster nodes`.
func nodeColumns(flags *output.ListFlags) []output.Column[*pb.NodeState] {
	type column = output.Column[*pb.NodeState]
	text, hardware := output.Text[*pb.NodeState], (*pb.NodeState).GetHardware
	labels := func(n *pb.NodeState) map[string]string { return n.GetKubernetes().GetLabels() }
	return slices.Concat([]column{
		{Header: "NAME", Field: "name", Cell: text((*pb.NodeState).GetName)},
		{Header: "STATE", Field: "state", Cell: stateCell},
	}, hardwareColumns(hardware), []column{
		{Header: "FAULTS", Cell: worstFaultsCell},
		{Field: "faults", Cell: text(func(n *pb.NodeState) string { return strings.Join(faultNames(n), ",") })},
		{Header: "REPORTED", Cell: text(reportAge)},
		{Header: "GPU MODEL", Field: "gpu_model", Cell: text(func(n *pb.NodeState) string { return n.GetHardware().GetGpuModel() })},
		{Header: "SHORTFALL", Field: "shortfall", Wide: true, Cell: text(shortPools)},
		{Header: "INSTANCE TYPE", Field: "instance_type", Wide: true, Cell: text(func(n *pb.NodeState) string { return labels(n)[corev1.LabelInstanceTypeStable] })},
		{Header: "KERNEL", Field: "kernel", Wide: true, Cell: text(func(n *pb.NodeState) string { return n.GetKubernetes().GetSystem().GetKernelVersion() })},
		{Header: "OS IMAGE", Field: "os_image", Wide: true, Cell: text(func(n *pb.NodeState) string { return n.GetKubernetes().GetSystem().GetOsImage() })},
	}, output.LabelColumns(flags, labels))
}

func stateCell(node *pb.NodeState) output.Cell {
	var (
		names []string
		style output.Style
	)
	for _, s := range states {
		if s.applies(node) {
			names, style = append(names, s.name), cmp.Or(style, s.style)
		}
	}
	return output.Cell{Text: cmp.Or(strings.Join(names, ","), "ok"), Style: cmp.Or(style, output.Good)}
}

func reportAge(node *pb.NodeState) string {
	if node.GetInventoryAge() == nil {
		return ""
	}
	return duration.HumanDuration(node.GetInventoryAge().AsDuration()) + " ago"
}

func shortPools(node *pb.NodeState) string {
	return strings.Join(output.Each(node.GetShortfalls(), func(pool *pb.Shortfall) string {
		_, name, _ := strings.Cut(pool.GetRule(), "/")
		return fmt.Sprintf("%s:%d/%d", name, pool.GetPublished(), pool.GetWanted())
	}), ",")
}

// faultNames returns each kind of fault once, the worst first, with no spaces.
func faultNames(node *pb.NodeState) (names []string) {
	for _, f := range node.GetFaults() {
		if name := strings.ReplaceAll(fault.KeyOf(f).Name(), " ", ":"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func worstFaultsCell(node *pb.NodeState) output.Cell {
	const mostNamed = 2
	names := faultNames(node)
	if len(names) == 0 {
		return output.Cell{}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], fmt.Sprint("+", len(names)-mostNamed))
	}
	return output.Cell{Text: strings.Join(names, ","), Style: severityStyle(node.GetFaults()[0])}
}

// hardwareColumns are empty for a node that has not reported. CSV has a column for each number, because a spreadsheet
// would read 7/8 as a date.
func hardwareColumns[T any](hardwareOf func(T) *pb.Hardware) []output.Column[T] {
	number := func(get func(*pb.Hardware) int32) func(T) output.Cell {
		return func(item T) output.Cell {
			if hardwareOf(item) == nil {
				return output.Cell{}
			}
			return output.Cell{Text: fmt.Sprint(get(hardwareOf(item)))}
		}
	}
	return []output.Column[T]{
		{Header: "GPUS", Field: "gpus", Cell: number((*pb.Hardware).GetGpus)},
		{Header: "NICS", Field: "nics", Cell: number((*pb.Hardware).GetNics)},
		{Field: "rdma_ports", Cell: number((*pb.Hardware).GetRdmaPorts)},
		{Field: "active_rdma_ports", Cell: number((*pb.Hardware).GetActiveRdmaPorts)},
		{Field: "missing", Cell: number((*pb.Hardware).GetMissing)},
		{Header: "RDMA UP", Cell: func(item T) (cell output.Cell) {
			if hardware := hardwareOf(item); hardware.GetRdmaPorts() > 0 {
				cell.Text = fmt.Sprint(hardware.GetActiveRdmaPorts(), "/", hardware.GetRdmaPorts())
			}
			return cell
		}},
		{Header: "MISSING", Cell: func(item T) (cell output.Cell) {
			if missing := hardwareOf(item).GetMissing(); missing > 0 {
				cell = output.Cell{Text: fmt.Sprint(missing), Style: output.Bad}
			}
			return cell
		}},
	}
}
