package planner

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/rpc"
	probe "github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

func TestAHeartbeatRenewsOnlyTheReportThatItNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, server := serveFleetOfOne(t)
		client := rpc.ClientOptions{Insecure: true, Dialer: server.DialContext}
		connect := func(devices int) *rpc.Presence {
			p, err := client.OpenPresence(t.Context(), "127.0.0.1:1")
			require.NoError(t, err)
			for sequence := range uint64(2) { // The second has the lower number, as if it had been delayed.
				require.NoError(t, send(t.Context(), server.Dial(t), &pb.ReportInventoryRequest{
					NodeName: "a", Inventory: inventoryOf(devices + 10*int(sequence)), PresenceId: p.ID[:], HeartbeatKey: p.Key[:], Sequence: 2 - sequence,
				}))
			}
			p.EndTurn()
			return p
		}
		unknownAfterHeartbeat := func(p *rpc.Presence, sequence uint64) string {
			p.Heartbeat(sequence)
			time.Sleep(10 * time.Second)
			_, decision := f.Explain("a")
			return decision.Hardware.Unknown
		}
		const silent = "the probe has been silent for 5 minutes"
		replaced, current := connect(1), connect(2)
		time.Sleep(node.ReportTTL)
		assert.Equal(t, silent, unknownAfterHeartbeat(replaced, 2))
		assert.True(t, replaced.AwaitRequest())
		assert.Equal(t, silent, unknownAfterHeartbeat(current, 1))
		assert.True(t, current.AwaitRequest())

		assert.Empty(t, unknownAfterHeartbeat(current, 2))
		view, _ := f.Explain("a")
		assert.Len(t, view.Machine.Devices, 2)
	})
}

func TestAProbeCountsAsConnectedBetweenItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, server := serveFleetOfOne(t)
		ctx, stop := context.WithCancel(t.Context())
		go probe.Stream{
			Client: rpc.ClientOptions{Insecure: true, Dialer: server.DialContext}, Address: "127.0.0.1:1",
			Source: probe.Inventories{NodeName: "a", Feed: probe.NewFeed(inventoryOf(1))}, Failed: func(err error) { t.Error(err) },
		}.Run(ctx)
		time.Sleep(3 * time.Hour)
		f.Inventory.DropDisconnected()
		_, decision := f.Explain("a")
		assert.Empty(t, decision.Hardware.Unknown)

		stop()
		synctest.Wait()
		f.Inventory.DropDisconnected()
		_, decision = f.Explain("a")
		assert.Equal(t, "the probe has not reported", decision.Hardware.Unknown)
	})
}

// lossyConn drops what is written to it once it is lost.
type lossyConn struct {
	net.Conn

	lost *atomic.Bool
}

func (c lossyConn) Write(data []byte) (int, error) {
	if c.lost.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestAConnectionThatLosesEverythingIsReplacedBeforeTheReportExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, server := serveFleetOfOne(t)
		var first atomic.Pointer[lossyConn]
		dial := func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := server.DialContext(ctx, address)
			lossy := lossyConn{conn, new(atomic.Bool)}
			first.CompareAndSwap(nil, &lossy)
			return lossy, err
		}
		failures := make(chan error, 10)
		go probe.Stream{
			Client: rpc.ClientOptions{Insecure: true, Dialer: dial}, Address: "127.0.0.1:1",
			Source: probe.Inventories{NodeName: "a", Feed: probe.NewFeed(inventoryOf(1))}, Failed: func(err error) { failures <- err },
		}.Run(t.Context())
		time.Sleep(10 * time.Minute)
		require.Empty(t, failures)
		first.Load().lost.Store(true)
		lostAt := time.Now()
		time.Sleep(75 * time.Second) // The next heartbeat is due within 45 s, and then goes unanswered for 25 s.
		require.EqualError(t, <-failures, "the connection was lost")
		_, reported := f.Inventory.Latest("a")
		assert.WithinRange(t, reported, lostAt.Add(time.Second), time.Now())
	})
}

func TestAProbeThatRestartsBehindAProxyIsHeard(t *testing.T) {
	f, conn := oneNode(t)
	require.NoError(t, send(t.Context(), conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: inventoryOf(8), Sequence: 100}))
	require.NoError(t, send(t.Context(), conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: inventoryOf(7), Sequence: 1}))
	reported, _ := f.Inventory.Latest("a")
	assert.Len(t, reported.Devices, 7)
}

func serveFleetOfOne(t *testing.T) (*nodecontroller.Controller, *rpctest.Server) {
	f := fleetOfOne(t)
	return f, rpctest.Start(t, func(r grpc.ServiceRegistrar) {
		pb.RegisterInventoryServiceServer(r, inventoryServer{reports: f.Inventory})
	})
}
