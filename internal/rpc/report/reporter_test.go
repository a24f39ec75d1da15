package report_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// planner records the node and boot id of each report, and "closed" when its connection ends.
type planner struct {
	nodemusterv1.UnimplementedInventoryServiceServer
	*rpctest.Server

	heard chan string
}

func (p *planner) ReportInventory(stream nodemusterv1.InventoryService_ReportInventoryServer) error {
	request, err := stream.Recv()
	if err != nil {
		p.heard <- "refused"
		return err
	}
	p.heard <- request.GetNodeName() + " " + request.GetInventory().GetBootId()
	go func() {
		<-rpc.ConnectionOf(stream.Context()).Closed
		p.heard <- "closed"
	}()
	return stream.SendAndClose(&nodemusterv1.ReportInventoryResponse{})
}

func (p *planner) received() (received []string) {
	for len(p.heard) > 0 {
		received = append(received, <-p.heard)
	}
	return received
}

// network is DNS and the planners behind it, in memory.
type network struct {
	mutex    sync.Mutex
	ips      []string // none makes lookups fail
	planners map[string]*planner
}

func (n *network) resolveTo(ips ...string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.ips = ips
}

func (n *network) start(t *testing.T, ip string) *planner {
	p := &planner{heard: make(chan string, 1000)}
	p.Server = rpctest.Start(t, func(r grpc.ServiceRegistrar) { nodemusterv1.RegisterInventoryServiceServer(r, p) })
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.planners[ip+":9742"] = p
	return p
}

func (n *network) lookupHost(context.Context, string) ([]string, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if len(n.ips) == 0 {
		return nil, errors.New("no such host")
	}
	return n.ips, nil
}

func (n *network) connect(ctx context.Context, address string) (net.Conn, error) {
	n.mutex.Lock()
	p := n.planners[address]
	n.mutex.Unlock()
	if p == nil {
		return nil, errors.New("connection refused")
	}
	return p.DialContext(ctx, address)
}

func newNetwork(ips ...string) *network {
	return &network{ips: ips, planners: map[string]*planner{}}
}

func (n *network) report(t *testing.T) *report.Feed {
	feed := report.NewFeed(boot("first"))
	client := rpc.ClientOptions{Insecure: true}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		report.Reporter{
			NodeName: "node", Feed: feed, Planners: []string{"planner:9742", "alias:9742"}, LookupHost: n.lookupHost,
			Dial: func(address string) (*grpc.ClientConn, error) {
				return client.Dial(rpc.Planner, address, grpc.WithContextDialer(n.connect))
			},
		}.Run(t.Context())
	})
	synctest.Wait()
	return feed
}

func TestEveryReplicaHearsReportsChangesAndHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork("127.0.0.1", "127.0.0.2", "127.0.0.3") // the last never answers
		one, two := n.start(t, "127.0.0.1"), n.start(t, "127.0.0.2")
		feed := n.report(t)
		feed.Publish(boot("second"))
		pass(time.Minute)
		assert.Equal(t, []string{"node first", "node second", "node second"}, one.received())
		assert.Equal(t, []string{"node first", "node second", "node second"}, two.received())
	})
}

func TestRestartedPlannerHearsEverythingWithinSeconds(t *testing.T) {
	for _, outage := range []time.Duration{0, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork("127.0.0.1")
			old := n.start(t, "127.0.0.1")
			n.report(t)
			pass(90 * time.Second)
			old.Stop()
			pass(outage)
			restarted := n.start(t, "127.0.0.1")
			pass(4 * time.Second)
			assert.Equal(t, []string{"node first"}, restarted.received(), "after %v", outage)
		})
	}
}

func TestReplacementAtANewAddressIsFoundWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork("127.0.0.1", "127.0.0.2")
		old, _ := n.start(t, "127.0.0.1"), n.start(t, "127.0.0.2")
		n.report(t)
		pass(5 * time.Second)
		old.Stop()
		n.resolveTo("127.0.0.2")
		pass(45 * time.Second)
		replacement := n.start(t, "127.0.0.3")
		n.resolveTo("127.0.0.2", "127.0.0.3")
		pass(2 * time.Second)
		assert.Equal(t, []string{"node first"}, replacement.received())
	})
}

func TestReporterFollowsDNSAndOutlivesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork()
		one, two := n.start(t, "127.0.0.1"), n.start(t, "127.0.0.2")
		n.report(t)
		n.resolveTo("127.0.0.1")
		pass(2 * time.Second)
		assert.Equal(t, []string{"node first"}, one.received())

		n.resolveTo()
		pass(time.Minute)
		assert.Equal(t, []string{"node first"}, one.received())

		n.resolveTo("127.0.0.2")
		pass(2 * time.Second)
		assert.Contains(t, one.received(), "closed")
		assert.Equal(t, []string{"node first"}, two.received())
	})
}

func TestRefusalIsLoggedOnceAndRetriedAtAPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged := captureLog(t)
		n := newNetwork("127.0.0.1")
		p := n.start(t, "127.0.0.1")
		feed := n.report(t)
		feed.Publish(&nodemusterv1.Inventory{Devices: []*nodemusterv1.Device{{PciAddress: "malformed"}}})
		pass(time.Minute)
		assert.InDelta(t, 28, len(p.received()), 7, "an attempt every two or three seconds")
		assert.Equal(t, 1, logged("cannot report to the planner"))

		feed.Publish(boot("mended"))
		pass(3 * time.Second)
		assert.Contains(t, p.received(), "node mended")
	})
}
