// Package ask holds the commands that put a question to the planner: nodes, explain, find and outliers.
package ask

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/flagvalue"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/snapshot"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// NodesCommand returns `muster nodes`.
func NodesCommand(planner *remote.Planner) *cobra.Command {
	command := &cobra.Command{
		Use:   "nodes",
		Short: "List nodes with their hardware and their state",
		Example: `  muster nodes
  muster nodes -l topology.kubernetes.io/zone=a --where 'size(missing) > 0'

  # Show each node's zone, and keep printing the nodes that change.
  muster nodes -L topology.kubernetes.io/zone -w

  # Take a snapshot for "muster plan --snapshot".
  muster nodes -o json > fleet.json`,
		Args: cobra.NoArgs,
	}
	flags, request := output.AddListFlags(command), &pb.ListNodesRequest{}
	flags.AddLabelFlag(command)
	flagvalue.NodeFilter(command, &request.LabelSelector, &request.Filter)
	watch := command.Flags().BoolP("watch", "w", false, "after listing the nodes, print each one that changes")
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case *watch:
			return watchNodes(command, planner, flags, &pb.WatchNodesRequest{LabelSelector: request.GetLabelSelector(), Filter: request.GetFilter()})
		case flags.IsStructured():
			// JSON and YAML are snapshots for `muster plan`, so they need the full view and the rules.
			request.IncludeRules = true
			return snapshot.Write(command.OutOrStdout(), flags.Format, func(visit func([]*pb.NodeState)) (*pb.ListNodesResponse, error) {
				return planner.EachPage(command.Context(), request, visit)
			})
		}
		request.View = pb.View_VIEW_BASIC
		listing, err := planner.List(command.Context(), request)
		if err != nil {
			return err
		}
		return output.PrintList(command, flags, listing.GetNodes(), output.Footer{
			Summary:   func(screen *output.Screen) { drawTotals(screen, listing.GetNodes()) },
			Omissions: func(screen *output.Screen) { output.DrawLeftOut(screen, output.Unasked(listing.GetLeftOut()), "") },
		}, nodeColumns(flags))
	}
	return command
}

func drawTotals(screen *output.Screen, nodes []*pb.NodeState) {
	totals := []string{output.Count(len(nodes), "node")}
	for _, s := range states {
		var count int
		for _, node := range nodes {
			if s.applies(node) {
				count++
			}
		}
		if count > 0 {
			totals = append(totals, fmt.Sprint(count, " ", s.name))
		}
	}
	screen.Linef(output.Faint, "%s", strings.Join(totals, ", "))

	type shortNode struct{ rule, text string }
	var short []shortNode
	for _, node := range nodes {
		for _, pool := range node.GetShortfalls() {
			short = append(short, shortNode{pool.GetRule(), fmt.Sprintf("%s (%d of %d)", node.GetName(), pool.GetPublished(), pool.GetWanted())})
		}
	}
	for _, pool := range output.GroupBy(short, func(s shortNode) string { return s.rule }) {
		screen.Linef(output.Warning, "%s has too few devices on %s", pool[0].rule, output.Some(output.Each(pool, func(s shortNode) string { return s.text })))
	}
}
