// Command muster-planner decides what each node should look like, and answers questions about it.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
	"github.com/nodemuster/nodemuster/internal/rpc/validation"
	"github.com/nodemuster/nodemuster/services/planner"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

type options struct {
	server               *rpc.ServerOptions
	trust                trust.Options
	planner              planner.Config
	kubeconfig, executor string
}

func main() {
	// The heap is nearly all long-lived, so Go's default would hold as much again as slack.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(35)
	}
	o := options{server: rpc.NewServerOptions(rpc.Planner)}
	command := &cobra.Command{
		Use:   "muster-planner",
		Short: "Decide what each node should look like, from the probes' reports and the policies",
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.server.AddFlags(flags)
	o.trust.AddFlags(flags)
	o.planner.Allowed.AddFlag(flags)
	kube.AddConfigFlag(flags, &o.kubeconfig)
	kube.AddNamespaceFlag(flags, &o.planner.Namespace)
	flags.StringVar(&o.executor, "executor", "", "the executor's `address`; without one the planner only plans")
	flags.StringVar(&o.planner.CleanupMode, "cleanup-removed-nodes", os.Getenv("CLEANUP_REMOVED_NODES"),
		"`mode` of cleanup: auto (after a grace period; the default), true (at once) or false; also $CLEANUP_REMOVED_NODES")
	flags.IntVar(&o.planner.Concurrency, "concurrency", reconcile.DefaultWindow, "how many actions to keep in flight; slow and urgent ones come on top")
	flags.DurationVar(&o.planner.WarmUp, "warm-up", 5*time.Second, "the longest that a new replica waits for every probe before it is ready")
	rpc.Main(command)
}

func (o *options) run(ctx context.Context) (err error) {
	klog.SetSlogLogger(slog.Default())
	if o.planner.Cluster, err = kube.Config(o.kubeconfig); err != nil {
		return err
	}
	if err := o.trust.Secure(ctx, o.server, o.planner.Cluster, o.planner.Namespace); err != nil {
		return err
	}
	server, err := rpc.NewServer(o.server, validation.Interceptor())
	if err != nil {
		return err
	}
	if o.executor != "" {
		if o.planner.Executor, err = o.server.Dial(rpc.Executor, o.executor); err != nil {
			return fmt.Errorf("--executor: %w", err)
		}
	}
	o.planner.Identity, o.planner.Metrics = identity(o.server.Listen), server.Registry()
	service, err := planner.New(o.planner)
	if err != nil {
		return err
	}
	service.Register(server)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(ctx) })
	group.Go(func() error { return service.Run(ctx, func() { server.SetReady(true) }) })
	return group.Wait()
}

// identity outlives a crash, so that a restarted planner need not wait out its own Lease.
// No two live planners can have the same host and port.
func identity(listen string) string {
	host, err := os.Hostname()
	if err != nil || strings.HasSuffix(listen, ":0") {
		return rand.Text()
	}
	return host + "_" + listen
}
