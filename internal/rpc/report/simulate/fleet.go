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

// Fleet is a set of simulated probes. It is safe for concurrent use.
type Fleet struct {
	splitter part.Splitter
	client   rpc.ClientOptions
	address  string
	failures rate.Sometimes
	running  sync.WaitGroup

	mutex sync.Mutex
	nodes map[string]node
}

type node struct {
	feed *report.Feed
	stop context.CancelFunc
}

// NewFleet returns a Fleet of no nodes. Close it when done.
func NewFleet(client rpc.ClientOptions, planner string) *Fleet {
	return &Fleet{client: client, address: planner, nodes: map[string]node{}, failures: rate.Sometimes{Interval: 10 * time.Second}}
}

// AwaitPlanner returns once the planner accepts connections. Polling with one connection notices that sooner, and far
// more cheaply, than letting every node retry with back-off.
func (f *Fleet) AwaitPlanner(ctx context.Context) error {
	conn, err := f.client.Dial(rpc.Planner, f.address, grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1.1, MaxDelay: time.Second}, MinConnectTimeout: 20 * time.Second,
	}))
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
	if err := f.client.Check(f.address); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	feed := report.NewFeed(inventory)
	f.nodes[name] = node{feed: feed, stop: stop}
	f.running.Go(func() {
		report.Stream{Client: f.client, Address: f.address, Source: report.Inventories{NodeName: name, Feed: feed, Splitter: &f.splitter}, Failed: func(err error) {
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
