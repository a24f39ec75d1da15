package edit

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// AcceptCommand returns `muster accept`.
func AcceptCommand(caller *connect.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "accept NODE...",
		Short: "Accept a node's hardware as it is now",
		Long: `Accept a node's hardware as it is now.

A node's baseline is the most GPUs and RDMA adapters that it has ever had, and whatever it has
lost since is "missing". Run this after taking a device out on purpose. A device that is still
on the bus and does not respond stays missing.`,
		Example: "  muster accept gpu-17",
		Args:    cobra.MinimumNArgs(1),
	}
	c := newCluster(command, caller)
	command.RunE = func(command *cobra.Command, args []string) error {
		now := time.Now().UTC().Format(time.RFC3339Nano)
		return c.annotate(command, nodeNames(args), ownership.AcceptedAnnotation, &now, effect{
			usual:     "accepted; its baseline starts again from the hardware that it has now",
			ifDamaged: "the request is noted, but the node's record is damaged, so no baseline is stored and no gate opens " + untilRepaired,
		})
	}
	return command
}
