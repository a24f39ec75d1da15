// Command muster-probe scans one machine's GPUs and NICs, serves the result and
// reports it to the planners.
package main

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/internal/nodeagent"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/services/probe"
)

type options struct {
	agent        *nodeagent.Options
	kernelLog    string
	scanInterval time.Duration
}

func main() {
	nodeagent.TuneRuntime()
	var o options
	command := &cobra.Command{
		Use:   "muster-probe",
		Short: "Scan this machine's GPUs, NICs and host facts, and report them to the planners",
		RunE:  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	o.agent = nodeagent.AddFlags(flags, rpc.Probe)
	flags.StringVar(&o.kernelLog, "kernel-log", "", "report the faults in this `file`: /dev/kmsg, or a growing file of records in its format")
	flags.DurationVar(&o.scanInterval, "scan-interval", 10*time.Second, "longest time between scans; kernel events cause one sooner")
	rpc.Main(command)
}

func (o *options) run(ctx context.Context) error {
	if o.scanInterval <= 0 {
		return errors.New("--scan-interval must be above zero")
	}
	server, err := o.agent.NewServer()
	if err != nil {
		return err
	}
	scanner, err := scan.New(o.agent.Sysroot)
	if err != nil {
		return err
	}
	// Listening starts before the first scan, so that no change is missed between the two.
	events := probe.KernelEvents(ctx)
	probe.WatchFeatureFiles(ctx, o.agent.Sysroot, events)
	monitor, err := probe.NewMonitor(scanner.Scan)
	if err != nil {
		return err
	}
	if o.kernelLog != "" {
		monitor.FollowKernelLog(ctx, o.kernelLog, o.agent.Sysroot)
	}
	// Nothing waits for these goroutines, because a scan that is stuck in the kernel must not delay the exit.
	go monitor.Run(ctx, o.scanInterval, events)
	go o.agent.Report(ctx, report.Inventories{NodeName: o.agent.NodeName, Feed: monitor.Feed(), Splitter: &part.Splitter{}})
	probe.Register(server, monitor.Feed())
	server.SetReady(true)
	debug.FreeOSMemory() // The first scan parsed the kernel's configuration.
	return server.Serve(ctx)
}
