package ask

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/flagvalue"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// OutliersCommand returns `muster outliers`.
func OutliersCommand(planner *remote.Planner) *cobra.Command {
	command := &cobra.Command{
		Use:   "outliers",
		Short: "Show the nodes that differ from others of their kind",
		Long: `Show the nodes that differ from others of their kind, in their devices, links, rates, firmware,
drivers or kernel. It needs no rule.

Nodes are grouped by their instance type, or else by the machine's model, and each is compared with
most of its group. Where many nodes share a difference, as they do during an upgrade, the group is
shown as split and those nodes are not outliers.`,
		Example: `  muster outliers

  # Compare each GPU node with the others of its node pool.
  muster outliers --by karpenter.sh/nodepool --where 'size(gpus) > 0'`,
		Args: cobra.NoArgs,
	}
	flags, request := output.AddListFlags(command), &pb.FindOutliersRequest{}
	flagvalue.NodeFilter(command, &request.LabelSelector, &request.Where)
	command.Flags().StringVar(&request.By, "by", "", "group the nodes by this `label` (default: the instance type, or else the machine's model)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		var found *pb.FindOutliersResponse
		err := planner.Call(command.Context(), func(ctx context.Context, client pb.PlannerServiceClient) (err error) {
			found, err = client.FindOutliers(ctx, request)
			return err
		})
		if err != nil {
			return err
		}
		if flags.IsStructured() {
			return flags.Print(command.OutOrStdout(), found, nil)
		}
		rows := differenceRows(found.GetGroups())
		if flags.Format == output.Table && !flags.NoHeaders {
			rows = foldRepeated(rows)
		}
		return output.PrintList(command, flags, rows, output.Footer{
			Summary: func(screen *output.Screen) { drawComparison(screen, found.GetGroups()) },
			Omissions: func(screen *output.Screen) {
				output.DrawLeftOut(screen, output.Unasked(found.GetLeftOut()), request.GetBy())
			},
		}, differenceColumns(flags))
	}
	return command
}

// differenceRow is one way in which one node differs, or in which many do.
type differenceRow struct {
	*pb.Difference

	nodes, group string
	addresses    []string
}

func differenceRows(groups []*pb.NodeGroup) (rows []differenceRow) {
	for _, group := range groups {
		for _, node := range group.GetOutliers() {
			for _, difference := range node.GetDifferences() {
				rows = append(rows, differenceRow{difference, node.GetName(), groupName(group), difference.GetPciAddresses()})
			}
		}
	}
	return rows
}

// foldRepeated gives one row to a difference that many nodes have, so that it does not bury the others.
func foldRepeated(rows []differenceRow) (folded []differenceRow) {
	const mostRows = 10
	keyOf := func(r differenceRow) [4]string {
		return [4]string{r.group, r.GetProperty().GetSubject(), r.GetProperty().GetName(), r.GetValue()}
	}
	names := map[[4]string][]string{}
	for _, row := range rows {
		names[keyOf(row)] = append(names[keyOf(row)], row.nodes)
	}
	for _, row := range rows {
		switch alike := names[keyOf(row)]; {
		case len(alike) <= mostRows:
			folded = append(folded, row)
		case row.nodes == alike[0]:
			row.nodes, row.addresses = output.Some(alike), nil
			folded = append(folded, row)
		}
	}
	return folded
}

func differenceColumns(flags *output.ListFlags) []output.Column[differenceRow] {
	text := output.Text[differenceRow]
	return []output.Column[differenceRow]{
		{Header: "NODE", Field: "node", Cell: text(func(r differenceRow) string { return r.nodes })},
		{Header: "GROUP", Field: "group", Cell: text(func(r differenceRow) string { return r.group })},
		{Header: "DIFFERS IN", Field: "differs_in", Cell: text(func(r differenceRow) string { return propertyName(r.GetProperty()) })},
		{Header: "HAS", Field: "has", Cell: func(r differenceRow) output.Cell { return output.Cell{Text: r.GetValue(), Style: output.Warning} }},
		{Header: "MOST HAVE", Field: "most_have", Cell: text(func(r differenceRow) string { return strings.Join(r.GetUsual(), " or ") })},
		{Header: "DEVICES", Field: "pci_addresses", Cell: text(func(r differenceRow) string {
			if flags.Format == output.Table && len(r.addresses) > 2 {
				return output.Count(len(r.addresses), "device")
			}
			return strings.Join(r.addresses, ",")
		})},
	}
}

// groupName gives a name to the group of the nodes whose label is empty, too.
func groupName(group *pb.NodeGroup) string { return cmp.Or(group.GetName(), `""`) }

func propertyName(property *pb.Property) string {
	return strings.TrimSpace(property.GetSubjectName() + " " + property.GetName())
}
