// Command muster-provisioner configures the SR-IOV adapters of one machine, as the leading planner asks.
package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/internal/nodeagent"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/provisioner"
)

func main() {
	nodeagent.TuneRuntime()
	var agent *nodeagent.Options
	command := &cobra.Command{
		Use:   "muster-provisioner",
		Short: "Create and configure this machine's SR-IOV virtual functions, as NICPolicies say",
		RunE:  func(command *cobra.Command, _ []string) error { return run(command.Context(), agent) },
	}
	agent = nodeagent.AddFlags(command.Flags(), rpc.Provisioner)
	rpc.Main(command)
}

func run(ctx context.Context, agent *nodeagent.Options) error {
	if len(agent.Planners) == 0 {
		return errors.New("--planner is required, because only a planner says what to configure")
	}
	server, err := agent.NewServer()
	if err != nil {
		return err
	}
	host, err := sriov.Open(agent.Sysroot, sriov.Options{})
	if err != nil {
		return err
	}
	service := provisioner.New(agent.NodeName, host, server.Registry())
	// Nothing waits for these goroutines, because a write that is stuck in the kernel must not delay the exit. The next
	// provisioner finishes a change that this one leaves half done.
	go service.Run(ctx)
	go agent.Report(ctx, service)
	server.SetReady(true)
	return server.Serve(ctx)
}
