// Package simulate holds `muster simulate`.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/client-go/metadata"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

type options struct {
	client  *connect.Options
	sysroot string
}

// Command returns `muster simulate`.
func Command(client *connect.Options) *cobra.Command {
	o := options{client: client}
	command := &cobra.Command{
		Use:   "simulate",
		Short: "Stand in for the probe of every Node in a test cluster",
		Long: `Stand in for the probe of every Node in a test cluster, until interrupted.

Each node reports the machine in --sysroot over a connection of its own, with MAC
addresses of its own. Nodes that join or leave are followed.`,
		Example: "  muster simulate --insecure --planner 127.0.0.1:9742 --sysroot captures/h100",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.run(command.Context()); command.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&o.sysroot, "sysroot", "/", "`folder` that contains sys/")
	return command
}

func (o *options) run(ctx context.Context) error {
	if !o.client.Insecure {
		return errors.New("pass --insecure: a planner that checks its callers takes a node's report from that node only")
	}
	planner := cmp.Or(o.client.Planner, fmt.Sprint("127.0.0.1:", rpc.Planner.Port))
	if err := o.client.Check(planner); err != nil {
		return err
	}
	machine, err := scan.Once(o.sysroot)
	if err != nil {
		return err
	}
	config, err := o.client.Config()
	if err != nil {
		return err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	// Nearly everything that is allocated stays in use, so frequent garbage collection would only take CPU from the
	// services under test.
	debug.SetGCPercent(400)

	nodes := newNodeWatcher(client)
	if err := nodes.list(ctx); err != nil {
		return err
	}
	fleet := simulate.NewFleet(o.client.ClientOptions, planner)
	if err := fleet.AwaitPlanner(ctx); err != nil {
		return err
	}
	slog.Info("simulating probes", "nodes", len(nodes.names), "devices", len(machine.GetDevices()))
	// The connections are not closed one by one, because exiting closes them sooner.
	return nodes.follow(ctx, func(name string) error { return fleet.Set(name, simulate.ForNode(machine, name)) }, fleet.Remove)
}
