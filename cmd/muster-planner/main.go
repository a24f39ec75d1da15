// Command muster-planner decides what each node should look like, and answers questions about it.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/nodemuster/nodemuster/cmd/internal/clusterserver"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/planner"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

type options struct {
	server   *clusterserver.Options
	planner  planner.Config
	executor string
}

func main() {
	tuneGarbageCollection()
	var o options
	command := &cobra.Command{
		Use:   "muster-planner",
		Short: "Decide what each node should look like, from the probes' reports and the policies",
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.server = clusterserver.AddFlags(flags, rpc.Planner)
	o.planner.Allowed.AddFlag(flags)
	flags.StringVar(&o.executor, "executor", "", "the executor's `address`; without one the planner only plans")
	flags.StringVar(&o.planner.CleanupMode, "cleanup-removed-nodes", os.Getenv("CLEANUP_REMOVED_NODES"),
		"`mode` of cleanup: auto (after a grace period; the default), true (at once) or false; also $CLEANUP_REMOVED_NODES")
	flags.BoolVar(&o.planner.AWS, "aws", false, "have the executor attach ENIs for NICPolicies, and delete this cluster's unattached ones; it needs --aws too")
	flags.IntVar(&o.planner.Concurrency, "concurrency", reconcile.DefaultWindow, "how many actions to keep in flight; slow and urgent ones come on top")
	flags.DurationVar(&o.planner.WarmUp, "warm-up", 5*time.Second, "the longest that a new replica waits for every probe before it is ready")
	rpc.Main(command)
}

func (o *options) run(ctx context.Context) error {
	server, cluster, err := o.server.NewServer(ctx)
	if err != nil {
		return err
	}
	if o.executor != "" {
		if o.planner.Executor, err = o.server.Dial(rpc.Executor, o.executor); err != nil {
			return fmt.Errorf("--executor: %w", err)
		}
	}
	o.planner.Cluster, o.planner.Namespace = cluster, o.server.Namespace
	o.planner.Identity, o.planner.Metrics = identity(o.server.Listen), server.Registry()
	// Thousands of probes report to a new planner at once. They would take nearly all of its CPU while it reads the Nodes,
	// and until it has, no gate closes.
	o.planner.NodesDecided = server.PostponeTurns()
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

// tuneGarbageCollection leaves alone whatever Go's own variables have set.
func tuneGarbageCollection() {
	// Nearly all of the planner's heap is long-lived. With Go's default, the process would use twice that much memory.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	// The chart passes the container's limit. A fifth is left for the program's code, and for the kernel's share of the
	// connection to each node.
	if limit, _ := strconv.ParseInt(os.Getenv("MEMORY_LIMIT"), 10, 64); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 5 * 4)
	}
}

// identity returns the planner's name in leader election. It is the same after a crash, so that a restarted planner need
// not wait for its own Lease to expire. No two running planners can share a host and port.
func identity(listen string) string {
	host, err := os.Hostname()
	if err != nil || strings.HasSuffix(listen, ":0") {
		return rand.Text()
	}
	return host + "_" + listen
}
