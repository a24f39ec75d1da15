// Command muster-executor carries out the planner's actions.
package main

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/internal/clusterserver"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/executor"
)

type options struct {
	server   *clusterserver.Options
	executor executor.Config
	aws      bool
}

func main() {
	var o options
	command := &cobra.Command{
		Use:   "muster-executor",
		Short: "Carry out the planner's actions against the API server",
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.server = clusterserver.AddFlags(flags, rpc.Executor)
	o.executor.Allowed.AddFlag(flags)
	flags.IntVar(&o.executor.Concurrency, "concurrency", executor.DefaultConcurrency, "the most actions under way at once")
	flags.BoolVar(&o.aws, "aws", false, "attach ENIs for NICPolicies, with the credentials that the AWS SDK finds")
	rpc.Main(command)
}

func (o *options) run(ctx context.Context) error {
	server, cluster, err := o.server.NewServer(ctx)
	if err != nil {
		return err
	}
	o.executor.Cluster, o.executor.Metrics = cluster, server.Registry()
	if o.aws {
		loaded, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return fmt.Errorf("--aws: %w", err)
		}
		o.executor.AWS = &loaded
	}
	service, err := executor.New(o.executor)
	if err != nil {
		return err
	}
	pb.RegisterExecutorServiceServer(server, service)
	server.SetReady(true)
	return server.Serve(ctx)
}
