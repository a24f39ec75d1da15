package report

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/wake"
)

const (
	resolveInterval = 30 * time.Second
	// After a failure, names are resolved every fastResolveInterval for fastResolvePeriod. A planner's replacement has
	// a new address, which appears in DNS only once it has started.
	fastResolveInterval = 2 * time.Second
	fastResolvePeriod   = 2 * time.Minute
	resolveTimeout      = 5 * time.Second
)

// Reporter sends a node's reports to every planner replica.
type Reporter struct {
	Source Source
	Client rpc.ClientOptions
	// Planners are host:port pairs. A host may stand for many addresses, as a headless Service does.
	Planners []string
	// LookupHost resolves a host, as net.Resolver's method does.
	LookupHost func(ctx context.Context, host string) ([]string, error)
}

// Run reports until ctx ends, whatever goes wrong.
func (r Reporter) Run(ctx context.Context) {
	run := reporting{Reporter: r, names: map[string]resolution{}, streams: map[string]context.CancelFunc{}, failed: wake.NewSignal()}
	defer run.running.Wait()
	var lastFailure time.Time
	for {
		addresses, resolved := run.resolve(ctx)
		run.syncStreams(ctx, addresses)
		// This wait is unconditional, so that a stream which keeps failing cannot flood DNS with lookups.
		select {
		case <-ctx.Done():
			return
		case <-time.After(jitter(fastResolveInterval)):
		}
		if !resolved || time.Since(lastFailure) < fastResolvePeriod {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-run.failed:
			lastFailure = time.Now()
		case <-time.After(jitter(resolveInterval)):
		}
	}
}

// reporting is the state of one Run.
type reporting struct {
	Reporter

	names   map[string]resolution
	streams map[string]context.CancelFunc // by address
	running sync.WaitGroup
	failed  wake.Signal
}

type resolution struct {
	addresses []string
	failing   bool
}

// resolve returns the addresses of every planner, and whether every name resolved. A name that fails to resolve keeps
// its previous addresses, so that a DNS outage does not stop the whole fleet from reporting.
func (r *reporting) resolve(ctx context.Context) (addresses map[string]bool, resolved bool) {
	addresses, resolved = map[string]bool{}, true
	for _, planner := range r.Planners {
		name := r.names[planner]
		found, err := r.lookUp(ctx, planner)
		if err == nil {
			name.addresses = found
		} else if resolved = false; !name.failing && ctx.Err() == nil {
			slog.Warn("cannot resolve the planner", "planner", planner, "error", err)
		}
		name.failing = err != nil
		r.names[planner] = name
		for _, address := range name.addresses {
			addresses[address] = true
		}
	}
	return addresses, resolved
}

func (r *reporting) lookUp(ctx context.Context, planner string) ([]string, error) {
	host, port, err := net.SplitHostPort(planner)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	ips, err := r.LookupHost(ctx, host)
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = net.JoinHostPort(ip, port)
	}
	return addresses, err
}

// syncStreams starts and stops streams until there is one to each address.
func (r *reporting) syncStreams(ctx context.Context, addresses map[string]bool) {
	for address, stop := range r.streams {
		if !addresses[address] {
			slog.Info("the planner has gone", "address", address)
			stop()
			delete(r.streams, address)
		}
	}
	for address := range addresses {
		if r.streams[address] == nil {
			r.start(ctx, address)
		}
	}
}

func (r *reporting) start(ctx context.Context, address string) {
	fail := func(err error) {
		slog.Warn("cannot report to the planner; will keep trying", "address", address, "error", err)
		r.failed.Notify()
	}
	slog.Info("reporting to a planner", "address", address)
	ctx, r.streams[address] = context.WithCancel(ctx)
	stream := Stream{Client: r.Client, Address: address, Source: r.Source, Failed: fail}
	r.running.Go(func() { stream.Run(ctx) })
}
