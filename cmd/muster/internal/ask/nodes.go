// Package ask holds the commands that put a question to the planner: nodes, explain and find.
package ask

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/snapshot"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// NodesCommand returns `muster nodes`.
func NodesCommand(planner *remote.Planner) *cobra.Command {
	command := &cobra.Command{
		Use:   "nodes",
		Short: "List nodes with their hardware and their state",
		Example: `  muster nodes
  muster nodes -l topology.kubernetes.io/zone=a --where 'size(missing) > 0'

  # Take a snapshot for "muster plan --snapshot".
  muster nodes -o json > fleet.json`,
		Args: cobra.NoArgs,
	}
	format, request := output.AddFlag(command), &pb.ListNodesRequest{}
	addSelectorFlag(command, &request.LabelSelector)
	command.Flags().StringVar(&request.Filter, "where", "", "list only the nodes on which a CEL `expression` is true")
	command.RunE = func(command *cobra.Command, _ []string) error {
		// JSON and YAML are snapshots for `muster plan`, so they need the full view and the rules.
		if *format != output.Table {
			request.IncludeRules = true
			return snapshot.Write(command.OutOrStdout(), *format, func(visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error) {
				return planner.EachPage(command.Context(), request, visit)
			})
		}
		request.View = pb.View_VIEW_BASIC
		listing, err := planner.List(command.Context(), request)
		if err != nil {
			return err
		}
		return format.Print(command.OutOrStdout(), listing, func(screen *output.Screen) { drawNodes(screen, listing) })
	}
	return command
}

func addSelectorFlag(command *cobra.Command, selector *string) {
	command.Flags().StringVarP(selector, "selector", "l", "", "consider only the nodes that match a label `selector`")
}

func drawNodes(screen *output.Screen, listing *pb.ListNodesResponse) {
	var rows [][]output.Cell
	tally := map[string]int{}
	for _, node := range listing.GetNodes() {
		conditions, style := conditionsOf(node)
		for _, condition := range conditions {
			tally[condition]++
		}
		var age output.Cell
		if node.GetInventoryAge() != nil {
			age.Text = duration.HumanDuration(node.GetInventoryAge().AsDuration()) + " ago"
		}
		rows = append(rows, slices.Concat(
			[]output.Cell{{Text: node.GetName()}, {Text: cmp.Or(strings.Join(conditions, ","), "ok"), Style: style}},
			hardwareCells(node.GetHardware()), []output.Cell{faultsCell(node.GetFaults()), age, {Text: node.GetHardware().GetGpuModel()}}))
	}
	screen.Table(slices.Concat([]string{"NAME", "STATE"}, hardwareHeader, []string{"FAULTS", "REPORTED", "GPU MODEL"}), rows)

	summary := []string{output.Count(len(rows), "node")}
	for _, condition := range []string{"gated", "held", "damaged", "failing", "unknown", "cordoned"} {
		if tally[condition] > 0 {
			summary = append(summary, fmt.Sprint(tally[condition], " ", condition))
		}
	}
	screen.Break()
	screen.Linef(output.Faint, "%s", strings.Join(summary, ", "))
	// Nodes that do not match are left out as the user asked. Only those on which the expression could not be evaluated
	// need a mention.
	leftOut := listing.GetLeftOut()
	drawLeftOut(screen, &pb.LeftOut{Unknown: leftOut.GetUnknown(), Failed: leftOut.GetFailed(), FirstFailure: leftOut.GetFirstFailure()}, "")
}

// conditionsOf returns the words for the STATE column, the most serious first, and the style of the most serious.
func conditionsOf(node *pb.NodeState) (conditions []string, style output.Style) {
	add := func(applies bool, condition string, its output.Style) {
		if applies {
			conditions, style = append(conditions, condition), cmp.Or(style, its)
		}
	}
	add(node.GetGated(), "gated", output.Bad)
	add(node.GetHeld() || len(node.GetRemovalsHeld()) > 0, "held", output.Bad)
	add(node.GetRecordError() != "", "damaged", output.Bad)
	add(node.GetLastError() != "", "failing", output.Bad)
	add(node.GetUnknown() != "" || len(node.GetUnreadableDevices()) > 0, "unknown", output.Warning)
	add(node.GetKubernetes().GetUnschedulable(), "cordoned", output.Warning)
	return conditions, cmp.Or(style, output.Good)
}

// faultsCell names the worst faults. The names have no spaces, so that each row has the same number of words up to here.
func faultsCell(faults []*pb.Fault) output.Cell {
	const mostNamed = 2
	var names []string
	for _, f := range faults {
		if name := strings.ReplaceAll(fault.KeyOf(f).Name(), " ", ":"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return output.Cell{}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], fmt.Sprint("+", len(names)-mostNamed))
	}
	return output.Cell{Text: strings.Join(names, ","), Style: severityStyle(faults[0])}
}

var hardwareHeader = []string{"GPUS", "NICS", "RDMA UP", "MISSING"}

func hardwareCells(hardware *pb.Hardware) []output.Cell {
	if hardware == nil {
		return make([]output.Cell, len(hardwareHeader))
	}
	var ports, missing output.Cell
	if hardware.GetRdmaPorts() > 0 {
		ports.Text = fmt.Sprint(hardware.GetActiveRdmaPorts(), "/", hardware.GetRdmaPorts())
	}
	if hardware.GetMissing() > 0 {
		missing = output.Cell{Text: fmt.Sprint(hardware.GetMissing()), Style: output.Bad}
	}
	return append(output.Cells(fmt.Sprint(hardware.GetGpus()), fmt.Sprint(hardware.GetNics())), ports, missing)
}
