package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/flagvalue"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// FindCommand returns `muster find`.
func FindCommand(planner *remote.Planner) *cobra.Command {
	command := &cobra.Command{
		Use:   "find",
		Short: "Find usable nodes whose hardware meets an expression",
		Long: `Find nodes whose hardware meets an expression, those with their GPUs closest to their NICs first.
Nodes that should get no new work are left out: those that are NotReady, cordoned, being disrupted, gated,
damaged or unknown, and those with a held gate or pool.

This reports capability. It knows nothing of the pods that are running, and reserves nothing.
The exit code is 2 when there are fewer nodes than --count.`,
		Example: `  muster find --where 'size(gpus) == 8'

  # Sixteen nodes on one block of the fabric, each with eight ports at 400 Gb/s.
  muster find --count 16 --same example.com/block \
    --where 'size(nics.filter(n, n.nic.rdmaPorts.exists(p, p.active && p.rateGbps >= 400))) >= 8'`,
		Args: cobra.NoArgs,
	}
	flags, request := output.AddListFlags(command), &pb.FindNodesRequest{}
	flags.AddLabelFlag(command)
	flagvalue.NodeFilter(command, &request.LabelSelector, &request.Where)
	command.Flags().Int32Var(&request.Count, "count", 0, "the `number` of nodes wanted (default: all that qualify)")
	command.Flags().StringVar(&request.Same, "same", "", "a `label` of which the nodes must all have one value")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if request.GetCount() < 0 {
			return errors.New("--count cannot be negative")
		}
		request.LabelKeys = flags.Labels
		var found *pb.FindNodesResponse
		err := planner.Call(command.Context(), func(ctx context.Context, client pb.PlannerServiceClient) (err error) {
			found, err = client.FindNodes(ctx, request)
			return err
		})
		if err == nil {
			err = printFound(command, flags, request, found)
		}
		if err == nil && found.GetShortfall() > 0 {
			err = output.Unmet(fmt.Sprintf("%s short of the %d wanted", output.Count(found.GetShortfall(), "node"), request.GetCount()))
		}
		return err
	}
	return command
}

func printFound(command *cobra.Command, flags *output.ListFlags, request *pb.FindNodesRequest, found *pb.FindNodesResponse) error {
	if flags.IsStructured() {
		return flags.Print(command.OutOrStdout(), found, nil)
	}
	nodes := found.GetNodes()
	summary := "Found " + output.Count(len(nodes), "node")
	if request.GetSame() != "" && len(nodes) > 0 {
		summary += fmt.Sprintf(" with %s=%s", request.GetSame(), found.GetGroup())
	}
	if int(found.GetQualified()) > len(nodes) {
		summary += fmt.Sprintf(", of %d that qualify", found.GetQualified())
	}
	footer := output.Footer{Summary: func(screen *output.Screen) { screen.Linef(output.Heading, "%s. Nothing is reserved.", summary) }}
	if found.GetShortfall() > 0 || len(nodes) == 0 || found.GetLeftOut().GetFailed() > 0 {
		footer.Omissions = func(screen *output.Screen) { output.DrawLeftOut(screen, found.GetLeftOut(), request.GetSame()) }
	}
	return output.PrintList(command, flags, nodes, footer, foundColumns(flags))
}

func foundColumns(flags *output.ListFlags) []output.Column[*pb.FoundNode] {
	type column = output.Column[*pb.FoundNode]
	ofGPUs := func(text func(*pb.Hardware) string) func(*pb.FoundNode) output.Cell {
		return func(node *pb.FoundNode) (cell output.Cell) {
			if node.GetHardware().GetGpus() > 0 {
				cell.Text = text(node.GetHardware())
			}
			return cell
		}
	}
	return slices.Concat([]column{
		{Header: "NAME", Field: "name", Cell: output.Text((*pb.FoundNode).GetName)},
		{Header: "CLOSENESS", Cell: ofGPUs(func(h *pb.Hardware) string { return fmt.Sprintf("%d (%s)", h.GetCloseness(), h.GetFarthest()) })},
		{Field: "closeness", Cell: ofGPUs(func(h *pb.Hardware) string { return fmt.Sprint(h.GetCloseness()) })},
		{Field: "farthest", Cell: ofGPUs((*pb.Hardware).GetFarthest)},
	}, hardwareColumns((*pb.FoundNode).GetHardware), []column{
		{Header: "GPU MODEL", Field: "gpu_model", Cell: ofGPUs((*pb.Hardware).GetGpuModel)},
	}, output.LabelColumns(flags, (*pb.FoundNode).GetLabels))
}
