package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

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
Gated, cordoned, damaged and unknown nodes are left out, as are those with a held gate or pool.

This reports capability. It knows nothing of the pods that are running, and reserves nothing.
The exit code is 2 when there are fewer nodes than --count.`,
		Example: `  muster find --where 'size(gpus) == 8'

  # Sixteen nodes on one block of the fabric, each with eight ports at 400 Gb/s.
  muster find --count 16 --same example.com/block \
    --where 'size(nics.filter(n, n.nic.rdmaPorts.exists(p, p.active && p.rateGbps >= 400))) >= 8'`,
		Args: cobra.NoArgs,
	}
	format, request := output.AddFlag(command), &pb.FindNodesRequest{}
	addSelectorFlag(command, &request.LabelSelector)
	command.Flags().StringVar(&request.Where, "where", "", "a CEL `expression` over devices, gpus, nics, missing and node")
	command.Flags().Int32Var(&request.Count, "count", 0, "the `number` of nodes wanted (default: all that qualify)")
	command.Flags().StringVar(&request.Same, "same", "", "a `label` of which the nodes must all have one value")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if request.GetCount() < 0 {
			return errors.New("--count cannot be negative")
		}
		var found *pb.FindNodesResponse
		err := planner.Call(command.Context(), func(ctx context.Context, client pb.PlannerServiceClient) (err error) {
			found, err = client.FindNodes(ctx, request)
			return err
		})
		if err == nil {
			err = format.Print(command.OutOrStdout(), found, func(screen *output.Screen) { drawFound(screen, request, found) })
		}
		if err == nil && found.GetShortfall() > 0 {
			err = output.Unmet(fmt.Sprintf("%s short of the %d wanted", output.Count(found.GetShortfall(), "node"), request.GetCount()))
		}
		return err
	}
	return command
}

func drawFound(screen *output.Screen, request *pb.FindNodesRequest, found *pb.FindNodesResponse) {
	var rows [][]output.Cell
	for _, node := range found.GetNodes() {
		hardware := node.GetHardware()
		var closeness string
		if hardware.GetGpus() > 0 {
			closeness = fmt.Sprintf("%d (%s)", hardware.GetCloseness(), hardware.GetFarthest())
		}
		rows = append(rows, slices.Concat(output.Cells(node.GetName(), closeness), hardwareCells(hardware), output.Cells(hardware.GetGpuModel())))
	}
	screen.Table(slices.Concat([]string{"NAME", "CLOSENESS"}, hardwareHeader, []string{"GPU MODEL"}), rows)

	summary := "Found " + output.Count(len(rows), "node")
	if request.GetSame() != "" && len(rows) > 0 {
		summary += fmt.Sprintf(" with %s=%s", request.GetSame(), found.GetGroup())
	}
	if int(found.GetQualified()) > len(rows) {
		summary += fmt.Sprintf(", of %d that qualify", found.GetQualified())
	}
	screen.Break()
	screen.Linef(output.Heading, "%s. Nothing is reserved.", summary)
	if found.GetShortfall() > 0 || len(rows) == 0 || found.GetLeftOut().GetFailed() > 0 {
		drawLeftOut(screen, found.GetLeftOut(), request.GetSame())
	}
}

func drawLeftOut(screen *output.Screen, leftOut *pb.LeftOut, same string) {
	var rows [][]output.Cell
	add := func(count int32, reason string) {
		if count > 0 {
			rows = append(rows, output.Cells(fmt.Sprintf("  %d", count), reason))
		}
	}
	add(leftOut.GetNotSelected(), "outside the selector")
	add(leftOut.GetCordoned(), "cordoned")
	add(leftOut.GetGated(), "gated")
	add(leftOut.GetHeld(), "failing a gate, and held open by maxUnavailable")
	add(leftOut.GetDamaged(), "with a damaged record")
	add(leftOut.GetPoolHeld(), "with a pool whose removals are held by maxRemovals")
	add(leftOut.GetUnknown(), "with unknown hardware")
	add(leftOut.GetFailed(), "on which the expression fails, such as "+leftOut.GetFirstFailure())
	add(leftOut.GetNotMatching(), "on which the expression is false")
	add(leftOut.GetUnlabelled(), "without the label "+same)
	add(leftOut.GetOtherGroup(), "with another value of "+same)
	if len(rows) > 0 {
		screen.Linef(output.Plain, "Left out:")
		screen.Table(nil, rows)
	}
}
