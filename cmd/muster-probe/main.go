// Command muster-probe scans one machine's GPUs and NICs, serves the result and
// reports it to the planners.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/services/probe"
)

type options struct {
	server       *rpc.ServerOptions
	planners     []string
	nodeName     string
	sysroot      string
	kernelLog    string
	scanInterval time.Duration
}

func main() {
	// The probe's heap is small and changes little. Go's defaults would let it grow to 4 MiB, and would keep a cache for
	// each core of a large server, which costs memory on every node and gains nothing.
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0)))
	runtime.MemProfileRate = 0 // Nothing reads the profile, whose table takes 1.4 MiB.

	o := options{server: rpc.NewServerOptions(rpc.Probe)}
	command := &cobra.Command{
		Use:   "muster-probe",
		Short: "Scan this machine's GPUs, NICs and host facts, and report them to the planners",
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.server.AddFlags(flags)
	flags.StringSliceVar(&o.planners, "planner", nil, "planner `addresses` as host:port; every address that each resolves to gets reports")
	flags.StringVar(&o.nodeName, "node-name", "", "`name` of this machine's Node (default: the host name, as for the kubelet)")
	flags.StringVar(&o.sysroot, "sysroot", "/", "`folder` that holds sys/, etc/os-release and the other files of the host")
	flags.StringVar(&o.kernelLog, "kernel-log", "", "report the faults in this `file`: /dev/kmsg, or a growing file of records in its format")
	flags.DurationVar(&o.scanInterval, "scan-interval", 10*time.Second, "longest time between scans; kernel events cause one sooner")
	rpc.Main(command)
}

// complete checks the flags, and fills in the default node name.
func (o *options) complete() error {
	if o.scanInterval <= 0 {
		return errors.New("--scan-interval must be above zero")
	}
	for _, planner := range o.planners {
		if err := o.server.Check(planner); err != nil {
			return fmt.Errorf("--planner: %w", err)
		}
	}
	if o.nodeName == "" {
		hostname, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("pass --node-name: %w", err)
		}
		o.nodeName = strings.ToLower(hostname)
	}
	return nil
}

func (o *options) run(ctx context.Context) error {
	if err := o.complete(); err != nil {
		return err
	}
	server, err := rpc.NewServer(o.server)
	if err != nil {
		return err
	}
	scanner, err := scan.New(o.sysroot)
	if err != nil {
		return err
	}
	// Listening starts before the first scan, so that no change is missed between the two.
	events := probe.KernelEvents(ctx)
	probe.WatchFeatureFiles(ctx, o.sysroot, events)
	monitor, err := probe.NewMonitor(scanner.Scan)
	if err != nil {
		return err
	}
	if o.kernelLog != "" {
		monitor.FollowKernelLog(ctx, o.kernelLog, o.sysroot)
	}
	// Nothing waits for these goroutines, because a scan that is stuck in the kernel must not delay the exit.
	go monitor.Run(ctx, o.scanInterval, events)
	go report.Reporter{
		NodeName:   o.nodeName,
		Feed:       monitor.Feed(),
		Planners:   o.planners,
		LookupHost: net.DefaultResolver.LookupHost,
		Client:     o.server.ClientOptions,
	}.Run(ctx)

	probe.Register(server, monitor.Feed())
	server.SetReady(true)
	debug.FreeOSMemory() // The first scan parsed the kernel's configuration.
	return server.Serve(ctx)
}
