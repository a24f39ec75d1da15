// Command muster is nodemuster's command line.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/edit"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/hardware"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/simulate"
	"github.com/nodemuster/nodemuster/services/rpc"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "muster:", output.SafeLines(err.Error()))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "muster",
		Short:         "See the hardware of a GPU or RDMA cluster, and what nodemuster makes of it",
		Version:       rpc.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(hardware.InventoryCommand(), hardware.TopologyCommand(), edit.AcceptCommand(), edit.OverrideCommand(), edit.ReleaseCommand(), simulate.Command())
	return root
}
