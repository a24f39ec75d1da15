// Package hardware holds the commands that show one machine: inventory and topology.
package hardware

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/probe/scan"
)

// InventoryCommand returns `muster inventory`.
func InventoryCommand() *cobra.Command {
	return newCommand("inventory", "List a machine's GPUs, NICs and NVSwitches", PrintInventory)
}

// TopologyCommand returns `muster topology`.
func TopologyCommand() *cobra.Command {
	return newCommand("topology", "Show how far each GPU is from each NIC", PrintTopology)
}

func newCommand(name, summary string, show func(io.Writer, *output.Format, *nodemusterv1.Inventory) error) *cobra.Command {
	command := &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs}
	format := output.AddFlag(command)
	sysroot := command.Flags().String("sysroot", "/", "`folder` that holds sys/")
	command.RunE = func(command *cobra.Command, _ []string) error {
		inventory, err := scan.Once(*sysroot)
		if err != nil {
			return err
		}
		return show(command.OutOrStdout(), format, inventory)
	}
	return command
}
