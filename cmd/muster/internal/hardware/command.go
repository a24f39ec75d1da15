// Package hardware holds the commands that show what is in machines: inventory and topology.
package hardware

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/flagvalue"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
)

// InventoryCommand returns `muster inventory`.
func InventoryCommand(planner *remote.Planner) *cobra.Command {
	command, source := newCommand(planner, "inventory", "List the GPUs, NICs and NVSwitches of a machine, or of the fleet")
	command.Use = "inventory [NODE | --all]"
	command.Example += `

  # One row for each device of the fleet, for a spreadsheet.
  muster inventory --all -o csv > devices.csv`
	flags, request := output.AddListFlags(command), &pb.ListNodesRequest{}
	flags.AddLabelFlag(command)
	flagvalue.NodeFilter(command, &request.LabelSelector, &request.Filter)
	all := command.Flags().Bool("all", false, "list the devices of every node, or of those that --selector and --where choose")
	command.RunE = func(command *cobra.Command, args []string) error {
		given := command.Flags().Changed
		switch {
		case *all && (len(args) > 0 || given("sysroot")):
			return errors.New("--all lists every node, so it takes no NODE and no --sysroot")
		case *all:
			return printFleet(command, planner, flags, request)
		case slices.ContainsFunc([]string{"selector", "where", "label-columns"}, given):
			return errors.New("--selector, --where and --label-columns need --all")
		}
		node, inventory, err := source.read(command, args)
		switch {
		case err != nil:
			return err
		case !flags.RowsOnly():
			return printInventory(command.OutOrStdout(), &flags.Format, inventory)
		case node != nil && flags.Format == output.CSV: // It has the columns of --all, so that the two can be joined.
			return output.NewRows(flags, fleetColumns(flags)).Print(command.OutOrStdout(), rowsOf(newRowNode(node), inventory))
		default:
			return output.NewRows(flags, deviceColumns).Print(command.OutOrStdout(), rowsOf(nil, inventory))
		}
	}
	return command
}

// TopologyCommand returns `muster topology`.
func TopologyCommand(planner *remote.Planner) *cobra.Command {
	command, source := newCommand(planner, "topology", "Show how far each GPU is from each NIC")
	format := output.AddFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		_, inventory, err := source.read(command, args)
		if err != nil {
			return err
		}
		return printTopology(command.OutOrStdout(), format, inventory)
	}
	return command
}

// machineSource reads one machine: a node, through the planner, or the one that muster runs on.
type machineSource struct {
	planner *remote.Planner
	sysroot string
}

func newCommand(planner *remote.Planner, name, summary string) (*cobra.Command, *machineSource) {
	command := &cobra.Command{
		Use: name + " [NODE]", Short: summary, Args: cobra.MaximumNArgs(1), ValidArgsFunction: complete.Positions(planner.CompleteNode),
		Example: fmt.Sprintf(`  # A node, as it last reported to the planner.
  muster %[1]s gpu-17

  # This machine, with no cluster.
  muster %[1]s`, name),
	}
	source := &machineSource{planner: planner}
	command.Flags().StringVar(&source.sysroot, "sysroot", "/", "with no NODE, the `folder` that contains sys/, etc/os-release and the other files of the host")
	return command, source
}

// read returns a nil node for this machine.
func (s *machineSource) read(command *cobra.Command, args []string) (*pb.NodeState, *pb.Inventory, error) {
	switch hasSysroot := command.Flags().Changed("sysroot"); {
	case len(args) == 0 && !hasSysroot && (s.planner.Planner != "" || s.planner.Kubeconfig.Context != ""):
		return nil, nil, errors.New("name the node to ask the planner about")
	case len(args) == 0:
		inventory, err := scan.Once(s.sysroot)
		return nil, inventory, err
	case hasSysroot:
		return nil, nil, errors.New("name a node or pass --sysroot, not both")
	}
	response, err := s.planner.Node(command.Context(), args[0])
	node := response.GetNode()
	switch {
	case err != nil:
		return nil, nil, err
	case node.GetInventory() == nil:
		return nil, nil, fmt.Errorf("the hardware of %s is not known: %s", args[0], node.GetUnknown())
	case node.GetUnknown() != "":
		fmt.Fprintln(command.ErrOrStderr(), output.Safe("muster: this is the last report, and the planner does not rely on it: "+node.GetUnknown()))
	}
	return node, node.GetInventory(), nil
}
