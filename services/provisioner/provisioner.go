// Package provisioner reports a node's SR-IOV adapters to the planners, and makes the changes that the leader answers
// with. It decides nothing and keeps no standing order: each answer allows one attempt, which starts at once.
package provisioner

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

const (
	// readInterval is how often the adapters are read. The kernel sends no event when a function falls out of use.
	readInterval = 5 * time.Second
	// firstReadWait is the longest that the first report waits for an adapter that is slow to read.
	firstReadWait = 2 * time.Second
)

// Provisioner looks after the adapters of one node. It is a report.Source.
type Provisioner struct {
	nodeName string
	host     *sriov.Host
	feed     *report.FeedOf[*pb.AdapterReport]
	changes  *prometheus.CounterVec
	// started is closed once there is a first report.
	started chan struct{}

	// mu guards what follows, and each adapter's fields.
	mu       sync.Mutex
	adapters map[string]*adapter
}

// New returns a Provisioner. Run must be called.
func New(nodeName string, host *sriov.Host, metrics prometheus.Registerer) *Provisioner {
	return &Provisioner{
		nodeName: nodeName, host: host, feed: report.NewFeed(&pb.AdapterReport{}), started: make(chan struct{}), adapters: map[string]*adapter{},
		changes: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "nodemuster_adapter_changes_total",
			Help: "Attempts to configure an adapter, by result: Applied, or the reason why not.",
		}, []string{"result"}),
	}
}

// Run follows the adapters until ctx ends. Each has a goroutine of its own, so one that hangs holds back no other.
func (p *Provisioner) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	start := sync.OnceFunc(func() { close(p.started) })
	defer start()
	for {
		deadline := time.Now().Add(firstReadWait)
		for _, a := range p.findAdapters(ctx, &running) {
			select {
			case <-a.firstRead:
			case <-time.After(time.Until(deadline)):
			}
		}
		start()
		select {
		case <-time.After(readInterval):
		case <-ctx.Done():
			return
		}
	}
}

// findAdapters starts to follow the adapters that have appeared, and returns them. It drops those that have gone.
func (p *Provisioner) findAdapters(ctx context.Context, running *sync.WaitGroup) (added []*adapter) {
	addresses, err := p.host.List()
	if err != nil {
		slog.WarnContext(ctx, "cannot list the adapters", "error", err)
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.publish()
	for address, a := range p.adapters {
		if !slices.Contains(addresses, address) && !a.changing {
			a.stop()
			delete(p.adapters, address)
		}
	}
	for _, address := range addresses {
		if p.adapters[address] == nil {
			following, stop := context.WithCancel(ctx)
			a := &adapter{address: address, stop: stop, requests: make(chan sriov.Request, 1), firstRead: make(chan struct{})}
			p.adapters[address], added = a, append(added, a)
			running.Go(func() { p.follow(following, a) })
		}
	}
	return added
}

// publish puts the adapters' present state in the feed. The caller holds the lock.
func (p *Provisioner) publish() {
	next := &pb.AdapterReport{}
	for _, address := range slices.Sorted(maps.Keys(p.adapters)) {
		a := p.adapters[address]
		if reported := a.report(); reported != nil {
			next.Adapters = append(next.Adapters, reported)
		}
		if a.state != nil {
			next.Drivers = append(next.Drivers, a.state.Drivers...)
		}
	}
	slices.Sort(next.Drivers)
	next.Drivers = slices.DeleteFunc(slices.Compact(next.Drivers), func(name string) bool { return !utf8.ValidString(name) })
	p.feed.Publish(next)
}

// Send implements report.Source. It starts the changes that the planner answers with.
func (p *Provisioner) Send(ctx context.Context, planner grpc.ClientConnInterface, header report.Header) (<-chan struct{}, error) {
	<-p.started
	latest, changed := p.feed.Latest()
	response, err := pb.NewAdapterServiceClient(planner).ReportAdapters(ctx, &pb.ReportAdaptersRequest{
		NodeName: p.nodeName, Report: latest, Sequence: header.Sequence, PresenceId: header.PresenceID, HeartbeatKey: header.HeartbeatKey,
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, change := range response.GetChanges() {
		if a := p.adapters[change.GetPciAddress()]; a != nil && !a.changing {
			a.changing = true
			a.requests <- sriov.Request{Address: a.address, Want: sriov.WantOf(change.GetConfig()), AllowDisruption: change.GetAllowDisruption()}
		}
	}
	p.publish()
	return changed, err
}
