// Package simulate runs simulated probes for many nodes in one process. Each has its own connection, and uses the real
// probe's reporting code.
package simulate

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

// Dialer returns a new connection to the planner, with the given options added to its own.
type Dialer func(...grpc.DialOption) (*grpc.ClientConn, error)

// Fleet is a set of simulated probes. It is safe for concurrent use.
type Fleet struct {
	splitter part.Splitter
	dial     Dialer
	failures rate.Sometimes
	running  sync.WaitGroup

	mutex sync.Mutex
	nodes map[string]node
}

type node struct {
	feed *report.Feed
	stop context.CancelFunc
}

// lowMemoryOptions reduce the memory of each connection. They are safe because a probe receives almost nothing, and
// each connection has only one address.
var lowMemoryOptions = []grpc.DialOption{
	grpc.WithReadBufferSize(256),
	// Thousands of connections retrying from one machine would starve the planner as it restarts.
	retryWith(backoff.Config{BaseDelay: time.Second, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second}),
	grpc.WithStaticStreamWindowSize(64 << 10),
	grpc.WithIdleTimeout(0),
	grpc.WithDisableRetry(),
	grpc.WithDefaultServiceConfig("{}"),
}

func retryWith(config backoff.Config) grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{Backoff: config, MinConnectTimeout: 20 * time.Second})
}

// NewFleet returns a Fleet of no nodes. Close it when done.
func NewFleet(dial Dialer) *Fleet {
	return &Fleet{dial: dial, nodes: map[string]node{}, failures: rate.Sometimes{Interval: 10 * time.Second}}
}

// AwaitPlanner returns once the planner accepts connections. Polling with one connection notices that sooner, and far
// more cheaply, than letting every node retry with back-off.
func (f *Fleet) AwaitPlanner(ctx context.Context) error {
	conn, err := f.dial(retryWith(backoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1.1, MaxDelay: time.Second}))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer time.AfterFunc(2*time.Second, func() { slog.Warn("still waiting for the planner", "address", conn.Target()) }).Stop()
	return rpc.AwaitReady(ctx, conn)
}

// Set makes a node report the inventory, starting its probe if need be. Nodes may
// share an inventory; nobody may change it afterwards.
func (f *Fleet) Set(name string, inventory *nodemusterv1.Inventory) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if existing, ok := f.nodes[name]; ok {
		existing.feed.Publish(inventory)
		return nil
	}
	conn, err := f.dial(lowMemoryOptions...)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	feed := report.NewFeed(inventory)
	f.nodes[name] = node{feed: feed, stop: stop}
	f.running.Go(func() {
		defer conn.Close()
		report.Stream{Conn: conn, NodeName: name, Feed: feed, Splitter: &f.splitter, Failed: func(err error) {
			f.failures.Do(func() { slog.Warn("cannot report to the planner; will keep trying", "node", name, "error", err) })
		}}.Run(ctx)
	})
	return nil
}

// Remove stops a node's probe.
func (f *Fleet) Remove(name string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if existing, ok := f.nodes[name]; ok {
		existing.stop()
		delete(f.nodes, name)
	}
}

// Close stops every probe, and waits for the connections to close.
func (f *Fleet) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, existing := range f.nodes {
		existing.stop()
	}
	clear(f.nodes)
	f.running.Wait()
}
