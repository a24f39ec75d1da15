package report_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// planner records the node and boot id of each report, and each heartbeat.
type planner struct {
	nodemusterv1.UnimplementedInventoryServiceServer
	*rpctest.Server

	heard chan string
	// forgetful makes it confirm no heartbeat.
	forgetful bool
	// connections has the gRPC connection of each call, and presence is the last one that a report named.
	connections []rpc.Connection
	presence    *rpc.HeldPresence
}

func (p *planner) ReportInventory(stream nodemusterv1.InventoryService_ReportInventoryServer) error {
	request, err := stream.Recv()
	if err != nil {
		p.heard <- "refused"
		return err
	}
	p.presence, p.connections = rpc.FindPresence(stream.Context(), request.GetPresenceId()), append(p.connections, rpc.ConnectionOf(stream.Context()))
	if p.presence != nil {
		p.presence.Expect(rpc.Heartbeats{Key: request.GetHeartbeatKey(), Sequence: request.GetSequence(), Confirm: func(time.Time) bool {
			p.heard <- fmt.Sprint(request.GetNodeName(), " confirms ", request.GetSequence())
			return !p.forgetful
		}})
	}
	p.heard <- request.GetNodeName() + " " + request.GetInventory().GetBootId()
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

func (n *network) start(t *testing.T, ip string) *planner { return n.startAs(t, ip, rpc.Planner) }

func (n *network) startAs(t *testing.T, ip string, service rpc.Service) *planner {
	p, options := &planner{heard: make(chan string, 1000)}, rpc.NewServerOptions(service)
	options.Insecure = true
	p.Server = rpctest.StartWith(t, options, func(r grpc.ServiceRegistrar) { nodemusterv1.RegisterInventoryServiceServer(r, p) })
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
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		report.Reporter{
			Source: report.Inventories{NodeName: "node", Feed: feed}, Planners: []string{"planner:9742", "alias:9742"}, LookupHost: n.lookupHost,
			Client: rpc.ClientOptions{Insecure: true, Dialer: n.connect},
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
		pass(55 * time.Second)
		assert.Equal(t, []string{"node first", "node second", "node confirms 2"}, one.received())
		assert.Equal(t, []string{"node first", "node second", "node confirms 2"}, two.received())
	})
}

func TestOnlyThePresenceConnectionStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork("127.0.0.1")
		p := n.start(t, "127.0.0.1")
		n.report(t)
		pass(30 * time.Minute)
		require.Len(t, p.connections, 1)
		assert.False(t, p.connections[0].IsOpen())
		assert.True(t, p.presence.IsOpen())

		pass(31 * time.Minute)
		assert.Len(t, p.connections, 2, "the probe's token is checked again within the hour")
	})
}

func TestAReportThatIsNotConfirmedIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork("127.0.0.1")
		p := n.start(t, "127.0.0.1")
		p.forgetful = true
		n.report(t)
		pass(55 * time.Second)
		assert.Equal(t, []string{"node first", "node confirms 1", "node first"}, p.received())
	})
}

// A server that is not a planner takes no presence connections, just as a proxy that speaks only HTTP/2 does not.
func TestWithoutAPresenceConnectionTheGRPCOneStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork("127.0.0.1")
		old := n.startAs(t, "127.0.0.1", rpc.Probe)
		n.report(t)
		pass(55 * time.Second)
		assert.Equal(t, []string{"node first", "node first"}, old.received())
		assert.Equal(t, old.connections[0], old.connections[1])
		assert.True(t, old.connections[0].IsOpen())

		old.Stop()
		restarted := n.start(t, "127.0.0.1")
		pass(time.Second)
		assert.Equal(t, []string{"node first"}, restarted.received())
		assert.True(t, restarted.presence.IsOpen())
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
		pass(55 * time.Second)
		assert.Equal(t, []string{"node confirms 1"}, one.received())

		n.resolveTo("127.0.0.2")
		pass(2 * time.Second)
		assert.False(t, one.presence.IsOpen())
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
		pass(55 * time.Second)
		assert.InDelta(t, 11, len(p.received()), 2, "the pause doubles up to 15 seconds")
		assert.Equal(t, 1, logged("cannot report to the planner"))

		feed.Publish(boot("mended"))
		synctest.Wait()
		assert.Equal(t, []string{"node mended"}, p.received())
	})
}
