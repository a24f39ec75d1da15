package hardware

import (
	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/snapshot"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// printFleet prints the devices of every node. It prints nothing until it has them all, so that a failure cannot leave
// what looks like a smaller fleet.
func printFleet(command *cobra.Command, planner *remote.Planner, flags *output.ListFlags, request *pb.ListNodesRequest) error {
	eachPage := func(visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error) {
		return planner.EachPage(command.Context(), request, visit)
	}
	if flags.IsStructured() {
		return snapshot.Write(command.OutOrStdout(), flags.Format, eachPage)
	}
	var f fleet
	rest, err := eachPage(f.add)
	if err != nil {
		return err
	}
	return output.PrintList(command, flags, f.rows, output.Footer{
		Summary: func(screen *output.Screen) {
			screen.Linef(output.Faint, "%s on %s", output.Count(len(f.rows), "device"), output.Count(f.reported, "node"))
		},
		Omissions: func(screen *output.Screen) {
			f.drawDoubts(screen)
			output.DrawLeftOut(screen, output.Unasked(rest.GetLeftOut()), "")
		},
	}, fleetColumns(flags))
}

// fleet collects the devices of a listing, and the names of the nodes whose devices are in doubt.
type fleet struct {
	rows                            []deviceRow
	reported                        int
	unreported, unknown, incomplete []string
}

func (f *fleet) add(page []*pb.NodeState) {
	for _, node := range page {
		switch {
		case node.GetInventory() == nil:
			f.unreported = append(f.unreported, node.GetName())
			continue
		case node.GetUnknown() != "":
			f.unknown = append(f.unknown, node.GetName())
		case !node.GetInventory().GetComplete():
			f.incomplete = append(f.incomplete, node.GetName())
		}
		f.reported++
		f.rows = append(f.rows, rowsOf(newRowNode(node), node.GetInventory())...)
	}
}

func newRowNode(node *pb.NodeState) *rowNode {
	return &rowNode{name: node.GetName(), labels: node.GetKubernetes().GetLabels(), unknown: node.GetUnknown()}
}

func (f *fleet) drawDoubts(screen *output.Screen) {
	say := func(names []string, what string) {
		if len(names) > 0 {
			screen.Linef(output.Warning, "%s: %s.", what, output.Some(names))
		}
	}
	say(f.unreported, "Not listed, because the probe has not reported")
	say(f.unknown, "Listed from a report that the planner does not rely on")
	say(f.incomplete, "Listed from an incomplete scan")
}
