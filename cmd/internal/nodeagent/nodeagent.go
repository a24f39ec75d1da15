// Package nodeagent has the flags and the start-up that the two programs on each node share: the probe and the provisioner.
package nodeagent

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

// Options are the flags that both programs have.
type Options struct {
	*rpc.ServerOptions

	NodeName, Sysroot string
	Planners          []string
}

// TuneRuntime suits Go's runtime to a small heap that changes little. The defaults would let it grow to 4 MiB, and would
// keep a cache for each core of a large server, which costs memory on every node and gains nothing.
func TuneRuntime() {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0)))
	runtime.MemProfileRate = 0 // Nothing reads the profile, whose table takes 1.4 MiB.
}

// AddFlags registers the flags, with the defaults of the given service.
func AddFlags(flags *pflag.FlagSet, service rpc.Service) *Options {
	o := &Options{ServerOptions: rpc.NewServerOptions(service)}
	o.AddFlags(flags)
	flags.StringSliceVar(&o.Planners, "planner", nil, "planner `addresses` as host:port; every address that each resolves to gets reports")
	flags.StringVar(&o.NodeName, "node-name", "", "`name` of this machine's Node (default: the host name, as for the kubelet)")
	flags.StringVar(&o.Sysroot, "sysroot", "/", "`folder` that holds sys/ and the other files of the host")
	return o
}

// NewServer checks the flags, fills in the default node name, and returns a server that does not listen yet.
func (o *Options) NewServer() (*rpc.Server, error) {
	for _, planner := range o.Planners {
		if err := o.Check(planner); err != nil {
			return nil, fmt.Errorf("--planner: %w", err)
		}
	}
	if o.NodeName == "" {
		hostname, err := os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("pass --node-name: %w", err)
		}
		o.NodeName = strings.ToLower(hostname)
	}
	return rpc.NewServer(o.ServerOptions)
}

// Report sends a source's reports to every planner until ctx ends.
func (o *Options) Report(ctx context.Context, source report.Source) {
	report.Reporter{Source: source, Planners: o.Planners, LookupHost: net.DefaultResolver.LookupHost, Client: o.ClientOptions}.Run(ctx)
}
