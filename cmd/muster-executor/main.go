// Command muster-executor carries out the planner's actions.
package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
	"github.com/nodemuster/nodemuster/internal/rpc/validation"
	"github.com/nodemuster/nodemuster/services/executor"
)

type options struct {
	server                *rpc.ServerOptions
	trust                 trust.Options
	executor              executor.Config
	kubeconfig, namespace string
}

func main() {
	o := options{server: rpc.NewServerOptions(rpc.Executor)}
	command := &cobra.Command{
		Use:   "muster-executor",
		Short: "Carry out the planner's actions against the API server",
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.server.AddFlags(flags)
	o.trust.AddFlags(flags)
	o.executor.Allowed.AddFlag(flags)
	kube.AddConfigFlag(flags, &o.kubeconfig)
	kube.AddNamespaceFlag(flags, &o.namespace)
	flags.IntVar(&o.executor.Concurrency, "concurrency", executor.DefaultConcurrency, "the most actions under way at once")
	rpc.Main(command)
}

func (o *options) run(ctx context.Context) (err error) {
	klog.SetSlogLogger(slog.Default())
	if o.executor.Cluster, err = kube.Config(o.kubeconfig); err != nil {
		return err
	}
	if err := o.trust.Secure(ctx, o.server, o.executor.Cluster, o.namespace); err != nil {
		return err
	}
	server, err := rpc.NewServer(o.server, validation.Interceptor())
	if err != nil {
		return err
	}
	o.executor.Metrics = server.Registry()
	service, err := executor.New(o.executor)
	if err != nil {
		return err
	}
	pb.RegisterExecutorServiceServer(server, service)
	server.SetReady(true)
	return server.Serve(ctx)
}
