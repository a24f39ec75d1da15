// Package hardware holds the commands that show one machine: inventory and topology.
package hardware

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
)

// InventoryCommand returns `muster inventory`.
func InventoryCommand(planner *remote.Planner) *cobra.Command {
	return newCommand(planner, "inventory", "List a machine's GPUs, NICs and NVSwitches", printInventory)
}

// TopologyCommand returns `muster topology`.
func TopologyCommand(planner *remote.Planner) *cobra.Command {
	return newCommand(planner, "topology", "Show how far each GPU is from each NIC", printTopology)
}

func newCommand(planner *remote.Planner, name, summary string, show func(io.Writer, *output.Format, *pb.Inventory) error) *cobra.Command {
	command := &cobra.Command{
		Use: name + " [NODE]", Short: summary, Args: cobra.MaximumNArgs(1),
		Example: fmt.Sprintf(`  # A node, as it last reported to the planner.
  muster %[1]s gpu-17

  # This machine, with no cluster.
  muster %[1]s`, name),
	}
	format := output.AddFlag(command)
	sysroot := command.Flags().String("sysroot", "/", "with no NODE, the `folder` that holds sys/, etc/os-release and the other files of the host")
	command.ValidArgsFunction = planner.CompleteNode
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var inventory *pb.Inventory
		switch {
		case len(args) == 0 && planner.Planner != "" && !command.Flags().Changed("sysroot"):
			err = errors.New("name the node to ask the planner about")
		case len(args) == 0:
			inventory, err = scan.Once(*sysroot)
		case command.Flags().Changed("sysroot"):
			err = errors.New("name a node or pass --sysroot, not both")
		default:
			inventory, err = reportedInventory(command, planner, args[0])
		}
		if err != nil {
			return err
		}
		return show(command.OutOrStdout(), format, inventory)
	}
	return command
}

func reportedInventory(command *cobra.Command, planner *remote.Planner, name string) (*pb.Inventory, error) {
	response, err := planner.Node(command.Context(), name)
	switch node := response.GetNode(); {
	case err != nil:
		return nil, err
	case node.GetInventory() == nil:
		return nil, fmt.Errorf("the hardware of %s is not known: %s", name, node.GetUnknown())
	case node.GetUnknown() != "":
		fmt.Fprintln(command.ErrOrStderr(), output.Safe("muster: this is the last report, and the planner does not rely on it: "+node.GetUnknown()))
	}
	return response.GetNode().GetInventory(), nil
}
