// Command muster is nodemuster's command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/ask"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/edit"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/hardware"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/importer"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/plan"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/simulate"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // After the first signal, a second one kills the process at once.
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "muster:", output.SafeLines(err.Error()))
		if _, unmet := errors.AsType[output.Unmet](err); unmet {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "See the hardware of a GPU or RDMA cluster, and what nodemuster makes of it",
		Example: `  muster nodes
  muster outliers
  muster explain gpu-17
  muster plan -f policies/`,
		Version:       rpc.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	planner := remote.AddFlags(root)
	caller := &planner.Options
	addGroup(root, "Look:", ask.NodesCommand(planner), ask.ExplainCommand(planner), ask.FindCommand(planner), ask.OutliersCommand(planner),
		hardware.InventoryCommand(planner), hardware.TopologyCommand(planner))
	addGroup(root, "Work on policies:", plan.Command(planner), importer.Command(), simulate.Command(caller))
	addGroup(root, "Change nodes:", edit.AcceptCommand(caller), edit.ApproveCommand(caller), edit.OverrideCommand(caller), edit.ReleaseCommand(caller))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		if command.ValidArgsFunction == nil { // No command takes a file as an argument.
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		// cobra's error says only how many arguments it wanted, so add the usage line, which names them.
		if check := command.Args; check != nil {
			command.Args = func(command *cobra.Command, args []string) error {
				if err := check(command, args); err != nil {
					return fmt.Errorf("%w; usage: %s", err, command.UseLine())
				}
				return nil
			}
		}
		root.AddCommand(command)
	}
}
