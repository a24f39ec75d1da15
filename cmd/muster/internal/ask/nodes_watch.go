package ask

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func watchNodes(command *cobra.Command, planner *remote.Planner, flags *output.ListFlags, request *pb.WatchNodesRequest) error {
	watcher := remote.Watcher{Interrupted: func() {
		fmt.Fprintln(command.ErrOrStderr(), "muster: reconnecting to the planner; changes may show late")
	}}
	if flags.IsStructured() {
		watcher.Changed = func(events []*pb.WatchNodesResponse) error {
			return printEvents(command.OutOrStdout(), flags.Format, events)
		}
	} else {
		rows := &changedRows{command.OutOrStdout(), output.NewRows(flags, nodeColumns(flags)), map[string][]output.Cell{}}
		request.View, watcher.Changed = pb.View_VIEW_BASIC, rows.print
	}
	return planner.Watch(command.Context(), request, watcher)
}

// printEvents prints each event as a JSON value or a YAML document of its own.
func printEvents(w io.Writer, format output.Format, events []*pb.WatchNodesResponse) error {
	var separator string
	if format == output.YAML {
		separator = "---\n"
	}
	for _, event := range events {
		text, err := format.Marshal(event)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "%s%s", separator, text); err != nil {
			return err
		}
	}
	return nil
}

// changedRows prints a node only when its row reads differently. Most changes to a Node show in no column.
type changedRows struct {
	w    io.Writer
	rows *output.Rows[*pb.NodeState]
	// shown has each node's last row, without the age of its report.
	shown map[string][]output.Cell
}

func (c *changedRows) print(events []*pb.WatchNodesResponse) error {
	var changed []*pb.NodeState
	for _, event := range events {
		node := event.GetNode()
		age := node.GetInventoryAge()
		node.InventoryAge = nil
		row := c.rows.Cells(node)
		if node.InventoryAge = age; !slices.Equal(row, c.shown[node.GetName()]) {
			changed, c.shown[node.GetName()] = append(changed, node), row
		}
		if event.GetEvent() == pb.WatchNodesResponse_EVENT_REMOVED {
			delete(c.shown, node.GetName())
		}
	}
	return c.rows.Print(c.w, changed)
}
